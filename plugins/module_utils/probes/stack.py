"""The NVIDIA driver, Fabric Manager and CUDA toolkits: loaded, and on disk."""

from __future__ import annotations

import re

from ..facts.stack import OPEN, PROPRIETARY, KernelModule, Stack
from ..host.base import Host
from ..values import assignments, version_in, version_key
from .system import booted_at

LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")
NCCL_CONF = "/etc/nccl.conf"
FABRIC_MANAGER = "nvidia-fabricmanager"


def probe(host: Host) -> Stack:
    installed, module_file = _installed(host)
    changed, booted = host.changed_at(module_file) if module_file else None, booted_at(host)
    manager = version_in(host.run("nv-fabricmanager", "--version").out)
    return Stack(
        loaded=_loaded(host),
        installed=installed,
        installed_since_boot=bool(changed and booted and changed > booted),
        library=_library(host),
        runfile=host.exists("/usr/bin/nvidia-uninstall"),
        fabric_manager=manager,
        fabric_manager_active=_is_active(host, FABRIC_MANAGER) if manager else None,
        cuda_toolkits=_toolkits(host),
        nccl_conf=host.text(NCCL_CONF),
    )


def is_driver_loaded(host: Host) -> bool:
    """Under WSL it is Windows' driver, behind /dev/dxg."""
    return any(map(host.exists, ("/sys/module/nvidia", "/proc/driver/nvidia", "/dev/dxg")))


def _loaded(host: Host) -> KernelModule | None:
    if version := version_in(host.text("/sys/module/nvidia/version")):
        taint = host.text("/sys/module/nvidia/taint")
        return KernelModule(version, None if taint is None else PROPRIETARY if "P" in taint else OPEN)
    # A sandbox may show only this.
    banner = host.text("/proc/driver/nvidia/version") or ""
    version = version_in(banner)
    return KernelModule(version, OPEN if "Open Kernel" in banner else PROPRIETARY) if version else None


def _installed(host: Host) -> tuple[KernelModule | None, str | None]:
    # Debian's own packages rename the module.
    for name in ("nvidia", "nvidia-current-open", "nvidia-current"):
        info = assignments(host.run("modinfo", name).out, ":")
        if version := version_in(info.get("version")):
            return KernelModule(version, OPEN if "GPL" in info.get("license", "") else PROPRIETARY), info.get(
                "filename"
            )
    return None, None


def _library(host: Host) -> str | None:
    versions = (version_in(host.link(f"{folder}/libnvidia-ml.so.1")) for folder in LIBRARY_FOLDERS)
    return next(filter(None, versions), None)


def _is_active(host: Host, unit: str) -> bool | None:
    state = host.run("systemctl", "is-active", unit).out.strip()
    return state == "active" if state else None


def _toolkits(host: Host) -> tuple[str, ...]:
    folders = [name for name in host.names("/usr/local") if re.fullmatch(r"cuda-[0-9]+\.[0-9]+", name)]
    return tuple(sorted((name[5:] for name in folders if host.exists(f"/usr/local/{name}/bin/nvcc")), key=version_key))
