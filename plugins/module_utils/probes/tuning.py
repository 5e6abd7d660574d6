"""The limits and settings that a job meets."""

from __future__ import annotations

import re

from ..facts.machine import Tuning
from ..host.base import Host
from ..parsers import limits
from .system import is_container

GRUB_FILE = "/etc/default/grub.d/gpunode-iommu.cfg"
BOOT_FILES = (GRUB_FILE, "/etc/kernel/cmdline", "/etc/default/grub")  # grubby keeps the last two
PASSTHROUGH = "iommu=pt"
SLURM_CONFS = ("/run/slurm/conf/slurm.conf", "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf")


def probe(host: Host) -> Tuning:
    slurmd, shm = main_process(host, "slurmd"), host.usage("/dev/shm")
    if is_container(host):
        memlock = {"container": limits.of_process(host.text("/proc/self/limits") or "")}
    else:
        memlock = {"logins": limits.of_logins(login_limits(host))}
    if slurmd:
        memlock["slurmd"] = limits.of_process(host.text(f"/proc/{slurmd}/limits") or "")
    slurm_conf = next(filter(None, map(host.text, SLURM_CONFS)), None) if slurmd else None
    return Tuning(
        memlock,
        slurm_propagates_memlock=limits.slurm_propagates(slurm_conf) if slurm_conf else None,
        shm=shm.used + shm.free if shm and not shm.problem else None,
        remove_ipc=_removes_ipc(host),
        peer_memory=_peer_memory(host),
        iommu_waits=any(map(has_passthrough, map(host.text, BOOT_FILES)))
        and not has_passthrough(host.text("/proc/cmdline")),
    )


def has_passthrough(text: str | None) -> bool:
    return bool(text and re.search(rf"(?m)^[^#\n]*\b{PASSTHROUGH}\b", text))


def main_process(host: Host, service: str) -> str | None:
    """From its cgroup or its pid file: a search of /proc takes long on a large machine."""
    groups = (f"/sys/fs/cgroup{tree}/system.slice/{service}.service/cgroup.procs" for tree in ("", "/systemd"))
    files = (*groups, f"/run/{service}.pid", f"/run/slurm/{service}.pid")
    pids = (pid for path in files for pid in (host.text(path) or "").split() if pid.isdecimal())
    return next((pid for pid in pids if (host.text(f"/proc/{pid}/comm") or "").startswith(service[:15])), None)


def login_limits(host: Host, without: str = "") -> str:
    return _joined(host, "/etc/security/limits.conf", "/etc/security/limits.d", without)


def _joined(host: Host, main: str, folder: str, without: str = "") -> str:
    paths = (main, *(f"{folder}/{name}" for name in host.names(folder) if name.endswith(".conf")))
    return "\n".join(filter(None, (host.text(path) for path in paths if path != without)))


def _removes_ipc(host: Host) -> bool | None:
    conf = _joined(host, "/etc/systemd/logind.conf", "/etc/systemd/logind.conf.d")
    # The default differs by distribution, and the file that each ships shows it as a comment.
    values = re.findall(r"(?m)^ *RemoveIPC *= *(\w+)", conf) or re.findall(r"(?m)^#RemoveIPC=(\w+)", conf)
    return values[-1].lower() in ("yes", "true", "on", "1") if values else None


def _peer_memory(host: Host) -> str | None:
    if any(name.startswith("nv") for name in host.names("/sys/kernel/mm/memory_peers")):
        return "registered"
    return "loaded" if host.exists("/sys/module/nvidia_peermem") else None
