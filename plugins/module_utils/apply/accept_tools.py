"""The acceptance tests' tools: packages where there are any, and else a build from source."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence

from ..accept.bench import RHEL_MPI, TOOLS
from ..errors import Refusal
from ..host.changes import Changes
from ..knowledge.distros import RHEL, family_of
from ..records import NamedTuple
from .repository import fetch
from .site import Site

BUILD_SECONDS = 3600
CUDA = "/usr/local/cuda"


class Source(NamedTuple):
    archive: str  # a URL, or a file on the host; empty for none
    sha256: str | None = None
    proxy: str | None = None


def converge(site: Site, nccl_tests: Source, nvbandwidth: Source, mpi: bool) -> None:
    facts, changes = site.facts("pci", "network"), site.changes
    is_rhel, has_rdma = family_of(facts.system) == RHEL, bool(facts.network and facts.network.rdma_ports)
    manager = site.packages(facts)
    manager.ensure(["fio", "stress-ng", *["perftest", "iputils" if is_rhel else "iputils-ping"] * has_rdma])
    if not (facts.pci and facts.pci.nvidia_gpus and (nccl_tests.archive or nvbandwidth.archive)):
        return
    if not changes.host.exists(f"{CUDA}/bin/nvcc"):
        changes.warn("nccl-tests and nvbandwidth were not built: they need the CUDA toolkit, which site.yml installs")
        return
    compilers, jobs = ["make", "gcc-c++" if is_rhel else "g++"], f"-j{os.cpu_count()}"
    if nccl_tests.archive:
        manager.ensure(compilers + (["openmpi-devel"] if is_rhel else ["openmpi-bin", "libopenmpi-dev"]) * mpi)
        home = RHEL_MPI if is_rhel else f"/usr/lib/{facts.system.machine}-linux-gnu/openmpi"
        paths = [f"CPATH=/usr/include/openmpi-{facts.system.machine}", f"LD_RUN_PATH={home}/lib:{CUDA}/lib64"]
        flags = [f"CUDA_HOME={CUDA}", *["MPI=1", f"MPI_HOME={home}"] * mpi]
        build(
            changes,
            "all_reduce_perf",
            nccl_tests,
            lambda tree: [["env", *paths, "make", "-C", tree, jobs, *flags]],
            "-mpi" * mpi,
        )
    if nvbandwidth.archive:
        manager.ensure([*compilers, "cmake", "boost-devel" if is_rhel else "libboost-program-options-dev"])
        compiler = f"-DCMAKE_CUDA_COMPILER={CUDA}/bin/nvcc"
        build(
            changes,
            "nvbandwidth",
            nvbandwidth,
            lambda tree: [
                ["cmake", "-S", tree, "-B", f"{tree}/build", compiler],
                ["make", "-C", f"{tree}/build", jobs],
            ],
        )


def build(
    changes: Changes, program: str, source: Source, steps: Callable[[str], Sequence[Sequence[str]]], variant: str = ""
) -> None:
    """What it was built from is in the program's name, so another source or CUDA gives another build."""
    host, link = changes.host, f"{TOOLS}/bin/{program}"
    origin = f"{source.archive} {source.sha256} {host.resolve(CUDA)}"
    name = f"{program}{variant}-{hashlib.sha256(origin.encode()).hexdigest()[:8]}"
    if not host.exists(f"{TOOLS}/bin/{name}") and changes.note(f"build {program} from {source.archive}"):
        data = fetch(source.archive, source.proxy, "an archive of its own in the role accept_tools")
        if source.sha256 and (digest := hashlib.sha256(data).hexdigest()) != source.sha256.lower():
            raise Refusal(f"{source.archive} has the SHA-256 {digest}, not {source.sha256}")
        os.makedirs(f"{host.root}{TOOLS}/bin", exist_ok=True)
        with tempfile.TemporaryDirectory(dir=host.root + TOOLS) as tree:
            with open(f"{tree}/archive", "wb") as file:
                file.write(data)
            quiet = Changes(host, dry_run=False)
            quiet.run(
                [
                    "tar",
                    "--extract",
                    "--no-same-owner",
                    "--strip-components=1",
                    "--file",
                    f"{tree}/archive",
                    "--directory",
                    tree,
                ]
            )
            for argv in steps(tree):
                quiet.run(argv, BUILD_SECONDS)
            if not os.path.isfile(f"{tree}/build/{program}"):
                raise Refusal(f"{source.archive} builds no {program}")
            shutil.move(f"{tree}/build/{program}", f"{host.root}{TOOLS}/bin/{name}")
    if host.link(link) != name:
        changes.remove(link)
        changes.link(link, name)
