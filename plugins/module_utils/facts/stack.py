"""NVIDIA's software on the host."""

from __future__ import annotations

from typing import NamedTuple

OPEN, PROPRIETARY = "open", "proprietary"


class KernelModule(NamedTuple):
    version: str
    kind: str | None  # open or proprietary

    @property
    def branch(self) -> int:
        return int(self.version.partition(".")[0])


class Stack(NamedTuple):
    loaded: KernelModule | None = None
    installed: KernelModule | None = None  # on disk, for the running kernel
    installed_since_boot: bool = False
    library: str | None = None  # the version of libnvidia-ml
    runfile: bool = False
    fabric_manager: str | None = None  # its version
    fabric_manager_active: bool | None = None
    cuda_toolkits: tuple[str, ...] = ()
    nccl_conf: str | None = None

    @property
    def driver(self) -> KernelModule | None:
        """The one that runs after the next boot."""
        return self.installed or self.loaded
