"""What NVIDIA's software is called in each repository.

Sources: NVIDIA's driver installation guide, NVIDIA/gpu-driver-container, Azure/azhpc-images, and Ubuntu's and Debian's
package indexes.
"""

from __future__ import annotations

from ..facts.stack import DISTRIBUTION, NVIDIAS, OPEN
from ..records import NamedTuple
from .distros import DEBIAN, RHEL, UBUNTU


class Packaging(NamedTuple):
    """One way of packaging the driver."""

    family: str
    source: str = NVIDIAS
    signed: bool = False  # its kernel module comes built and signed, not by DKMS

    def headless(self, branch: int, module: str) -> list[str]:
        """The kernel module first. All of them carry the driver's version."""
        is_open, flavour = module == OPEN, "-open" * (module == OPEN)
        if self.source == DISTRIBUTION and self.family == UBUNTU:
            return [
                f"nvidia-headless{'-no-dkms' * self.signed}-{branch}-server{flavour}",
                f"nvidia-utils-{branch}-server",
            ]
        if self.source == DISTRIBUTION:
            return [f"nvidia{flavour}-kernel-dkms", "nvidia-smi", "libcuda1"]
        if self.family == DEBIAN:
            return [f"nvidia-kernel{flavour}-dkms", "nvidia-driver-cuda"]
        if self.family == RHEL:
            return ["kmod-nvidia-open-dkms" if is_open else "kmod-nvidia-latest-dkms", "nvidia-driver-cuda"]
        if branch >= 590:
            return [f"nvidia-dkms{flavour}", "libnvidia-compute"]
        return [f"nvidia-dkms-{branch}{flavour}", f"libnvidia-compute-{branch}", f"nvidia-utils-{branch}"]

    def desktop(self, branch: int, module: str) -> str:
        if self.source == DISTRIBUTION and self.family == UBUNTU:
            # Not the metapackage, which would bring DKMS beside a signed module.
            return f"xserver-xorg-video-nvidia-{branch}-server"
        if self.source == DISTRIBUTION:
            return "nvidia-driver"
        suffix = f"-{branch}" * (self.family == UBUNTU and branch < 590)
        return ("nvidia-open" if module == OPEN else "cuda-drivers") + suffix

    def fabric_manager(self, branch: int) -> str:
        if branch >= 580 and self.source == NVIDIAS:
            return "nvidia-fabricmanager"
        return "nvidia-fabric-manager" if self.family == RHEL else f"nvidia-fabricmanager-{branch}"

    def imex(self, branch: int) -> str:
        return "nvidia-imex" if branch >= 580 and self.source == NVIDIAS else f"nvidia-imex-{branch}"

    def persistence(self, branch: int) -> list[str]:
        """Alternatives: which one has the daemon differs by branch."""
        return ["nvidia-persistenced", f"nvidia-compute-utils-{branch}{'-server' * (self.source == DISTRIBUTION)}"]

    def dkms_name(self, module: str) -> str:
        return (
            "nvidia-current" + "-open" * (module == OPEN)
            if self[:2] == (DEBIAN, DISTRIBUTION)
            else "nvidia" + "-srv" * (self.source == DISTRIBUTION)
        )


def packagings_of(family: str) -> list[Packaging]:
    own = {UBUNTU: (False, True), DEBIAN: (False,)}.get(family, ())
    return [Packaging(family), *(Packaging(family, DISTRIBUTION, signed) for signed in own)]


def toolkit_package(version: str) -> str:
    """Not `cuda` or `cuda-X-Y`, which bring a driver of their own choosing."""
    return "cuda-toolkit-" + version.replace(".", "-")


def nccl_packages(family: str | None) -> tuple[str, str]:
    return ("libnccl", "libnccl-devel") if family == RHEL else ("libnccl2", "libnccl-dev")


def dcgm_packages(branch: int, has_old_gpus: bool) -> list[str]:
    """One for the driver's CUDA. GPUs that CUDA 13 dropped need the one for 12 beside it."""
    majors = [12] if branch < 580 else [12, 13] if has_old_gpus else [13]
    return [f"datacenter-gpu-manager-4-cuda{major}" for major in majors]
