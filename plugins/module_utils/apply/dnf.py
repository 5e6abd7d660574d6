"""The packages of RHEL, Rocky and Alma."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterator

from ..errors import Refusal
from ..host.base import Ran
from .package_manager import REMOVE, Catalogue, PackageManager, Wanted, errors_of
from .repository import Repository

NAME = "gpunode-nvidia"
SOURCE = f"/etc/yum.repos.d/{NAME}.repo"
KEY = f"/etc/pki/rpm-gpg/{NAME}.asc"
OPTIONS = ("--setopt=install_weak_deps=False", f"--disableexcludes={NAME}")
# No update takes a driver or NCCL from NVIDIA's repository. Unlike versionlock, this needs no plugin.
EXCLUDED = (
    "nvidia-driver* nvidia-open* kmod-nvidia* nvidia-kmod* nvidia-fabric* nvidia-imex* nvidia-persistenced "
    "nvidia-modprobe nvidia-lib* nvidia-settings nvidia-xconfig libnvidia-[!c]* libnvidia-cfg cuda-drivers* libnccl*"
)
PINNED = re.compile(r"^# The driver's set is at .*\n", re.MULTILINE)


class Dnf(PackageManager):
    def installed(self, unfinished: bool = False) -> dict[str, str]:
        listing = self.query("rpm", "--query", "--all", "--queryformat", "%{NAME} %{EVR}\n").out
        return {row[0]: row[1] for row in map(str.split, listing.splitlines()) if len(row) == 2}

    @contextlib.contextmanager
    def preview(self, repository: Repository | None) -> Iterator[Catalogue]:
        assert repository  # the plan refuses any other source here
        with tempfile.TemporaryDirectory(prefix="gpunode-dnf-") as folder:
            yield _View(self, folder, repository)

    def kernel_headers(self, running: str) -> list[str]:
        flavour = "kernel-64k" if running.endswith("+64k") else "kernel"
        return [f"{flavour}-devel-{running.removesuffix('+64k')}", f"{flavour}-devel-matched"]

    def add(self, repository: Repository) -> None:
        self.changes.write(KEY, repository.key)
        # Exact versions are asked for, so RHEL 9's module streams must not hide any.
        lines = [f"[{NAME}]", "name=NVIDIA CUDA", f"baseurl={repository.url}", "gpgcheck=1", f"gpgkey=file://{KEY}"]
        pinned = "".join(PINNED.findall(self.changes.contents(SOURCE)))
        self.changes.write(SOURCE, "\n".join([*lines, "module_hotfixes=1", f"excludepkgs={EXCLUDED}", pinned]))

    def pin(self, version: str) -> None:
        """NVIDIA's RPMs name their dependencies' exact versions, so this is only for the record."""
        self.changes.write(
            SOURCE, PINNED.sub("", self.changes.contents(SOURCE)) + f"# The driver's set is at {version}.\n"
        )

    def manages_driver(self) -> bool:
        return bool(PINNED.search(self.changes.contents(SOURCE)))

    def install(self, wanted: Wanted) -> None:
        erasing = ["--allowerasing"] * (REMOVE in wanted.values())
        self.change(["dnf", "--assumeyes", *OPTIONS, *erasing, "install", *_arguments(wanted)])


class _View(Catalogue):
    def __init__(self, dnf: Dnf, folder: str, repository: Repository) -> None:
        self.dnf = dnf
        self.options = [
            *(f"--setopt={option}={folder}" for option in ("cachedir", "logdir")),
            f"--repofrompath=preview,{repository.url}",
            "--setopt=preview.module_hotfixes=1",
            # Without a key, dnf would not even rehearse. Nothing is ever installed from the preview.
            "--setopt=preview.gpgcheck=0",
        ]
        ran = self._run("--quiet", "repoquery", "--repo=preview", "--queryformat", "%{name} %{evr}\n")
        self.offered = [row for row in map(str.split, ran.out.splitlines()) if len(row) == 2]
        if not ran.ok or not self.offered:
            raise Refusal(f"dnf can't use {repository.url}: {errors_of(ran)}")

    def spellings(self, name: str) -> list[str]:
        return [version for offered, version in self.offered if offered == name]

    def has(self, name: str) -> bool:
        return bool(self._run("--quiet", "repoquery", name).out.strip())

    def simulate(self, wanted: Wanted, driver_version: str | None = None) -> list[str]:
        ran = self._run("--assumeno", *OPTIONS, "--allowerasing", "install", *_arguments(wanted))
        # Declining the transaction is an error to dnf too.
        if not ran.ok and "Operation aborted" not in ran.out + ran.err:
            raise Refusal(f"dnf can't install {' '.join(_arguments(wanted))} (dkms comes from EPEL): {errors_of(ran)}")
        tables = re.findall(r"^Removing.*:\n((?: .*\n)+)", ran.out, re.MULTILINE)
        return [name for table in tables for name in re.findall(r"^ (\S+)", table, re.MULTILINE)]

    def _run(self, *arguments: str) -> Ran:
        return self.dnf.query("dnf", *self.options, *arguments)


def _arguments(wanted: Wanted) -> list[str]:
    return [f"{name}-{version}" if version else name for name, version in wanted.items() if version != REMOVE]
