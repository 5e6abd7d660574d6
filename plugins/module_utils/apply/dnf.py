"""The packages of RHEL, Rocky and Alma."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterable, Iterator

from ..errors import Refusal
from ..host.base import Ran
from .package_manager import Catalogue, PackageManager, Wanted, errors_of, upstream
from .repository import Repository

NAME = "gpunode-nvidia"
SOURCE = f"/etc/yum.repos.d/{NAME}.repo"
KEY = f"/etc/pki/rpm-gpg/{NAME}.asc"
INSTALL = ("install", "--setopt=install_weak_deps=False", "--allowerasing", f"--disableexcludes={NAME}")
HELD = re.compile(r"^excludepkgs=.*\n", re.MULTILINE)


class Dnf(PackageManager):
    def installed(self) -> dict[str, str]:
        listing = self.query("rpm", "--query", "--all", "--queryformat", "%{NAME} %{EVR}\n").out
        return {row[0]: row[1] for row in map(str.split, listing.splitlines()) if len(row) == 2}

    @contextlib.contextmanager
    def preview(self, repository: Repository) -> Iterator[Catalogue]:
        with tempfile.TemporaryDirectory(prefix="gpunode-dnf-") as folder:
            yield _View(self, folder, repository)

    def kernel_headers(self, running: str) -> list[str]:
        flavour = "kernel-64k" if running.endswith("+64k") else "kernel"
        return [f"{flavour}-devel-{running.removesuffix('+64k')}", f"{flavour}-devel-matched"]

    def add(self, repository: Repository) -> None:
        self.changes.write(KEY, repository.key)
        # Exact versions are asked for, so RHEL 9's module streams must not hide any.
        lines = [f"[{NAME}]", "name=NVIDIA CUDA", f"baseurl={repository.url}", "gpgcheck=1", f"gpgkey=file://{KEY}"]
        held = "".join(HELD.findall(self.changes.contents(SOURCE)))
        self.changes.write(SOURCE, "\n".join([*lines, "module_hotfixes=1", held]))

    def manages_driver(self) -> bool:
        return bool(self.changes.contents(SOURCE))

    def hold(self, names: Iterable[str]) -> None:
        if source := HELD.sub("", self.changes.contents(SOURCE)):
            self.changes.write(SOURCE, f"{source}excludepkgs={','.join(sorted(names))}\n")

    def install(self, wanted: Wanted) -> None:
        self.change(["dnf", "--assumeyes", *INSTALL, *_arguments(wanted)])


class _View(Catalogue):
    def __init__(self, dnf: Dnf, folder: str, repository: Repository) -> None:
        self.dnf = dnf
        self.options = [
            *(f"--setopt={option}={folder}" for option in ("cachedir", "logdir")),
            f"--repofrompath=preview,{repository.url}",
            "--setopt=preview.module_hotfixes=1",
        ]
        ran = self._run("repoquery", "--repo=preview", "--queryformat", "%{name} %{evr}\n")
        self.offered = [row for row in map(str.split, ran.out.splitlines()) if len(row) == 2]
        if not ran.ok or not self.offered:
            raise Refusal(f"dnf can't use {repository.url}: {errors_of(ran)}")

    def versions(self, name: str) -> dict[str, str]:
        return {upstream(version): version for offered, version in self.offered if offered == name}

    def has(self, name: str) -> bool:
        return bool(self._run("repoquery", name).out.strip())

    def simulate(self, wanted: Wanted, driver_version: str | None = None) -> None:
        ran = self._run("--assumeno", *INSTALL, *_arguments(wanted))
        # Declining the transaction is an error to dnf too.
        if not ran.ok and "Operation aborted" not in ran.out + ran.err:
            raise Refusal(f"dnf can't install {' '.join(_arguments(wanted))} (dkms comes from EPEL): {errors_of(ran)}")

    def _run(self, *arguments: str) -> Ran:
        return self.dnf.query("dnf", "--quiet", *self.options, *arguments)


def _arguments(wanted: Wanted) -> list[str]:
    return [f"{name}-{version}" if version else name for name, version in wanted.items()]
