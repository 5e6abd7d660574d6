"""Gets an installed driver running, with its daemons and settings."""

from __future__ import annotations

from ..errors import ChangeError
from ..facts.node import Facts
from ..facts.stack import Stack
from ..host.changes import Changes
from ..plans.driver import DriverPlan
from ..probes.stack import FABRIC_MANAGER
from ..values import leading_number
from .consent import objection
from .site import Site
from .system import enable_service, load_module

RIVALS = ("nouveau", "nova_core")
# Each before what it rests on.
DAEMONS = ("nvidia-dcgm", "nvidia-imex", FABRIC_MANAGER, "nvidia-persistenced")
MODULES = ("nvidia_fs", "gdrdrv", "nvidia_peermem", "nvidia_uvm", "nvidia_drm", "nvidia_modeset", "nvidia")
PEERMEM = "/etc/modules-load.d/gpunode-peermem.conf"
POWER_UNIT = "gpunode-power-limit.service"
POWER_UNIT_TEXT = """\
[Unit]
Description=Cap the GPUs' power
After=nvidia-persistenced.service

[Service]
Type=oneshot
ExecStart=/usr/bin/nvidia-smi --power-limit={watts}

[Install]
WantedBy=multi-user.target
"""


def bring_up(site: Site, facts: Facts, plan: DriverPlan, replace: bool) -> DriverPlan:
    """Loads the driver where nothing else has the GPUs. Otherwise a reboot does."""
    changes = site.changes
    # A dry run has installed nothing, and goes by what it would have.
    stack = (facts.stack if changes.dry_run else site.facts("stack").stack) or Stack()
    old = (
        stack.loaded
        if stack.loaded and (stack.loaded.version, stack.loaded.kind or plan.module) != (plan.version, plan.module)
        else None
    )
    rival = next((gpu.driver for gpu in (facts.pci.nvidia_gpus if facts.pci else ()) if gpu.driver in RIVALS), None)
    if plan.nvlsm:
        changes.write("/etc/modules-load.d/gpunode-nvlsm.conf", "mlx5_ib\nib_umad\n")
        load_module(changes, "mlx5_ib")
        load_module(changes, "ib_umad")
    stopped: list[str] = []
    modules = [name for name in MODULES if changes.host.exists(f"/sys/module/{name}")]
    if not changes.dry_run and not stack.installed:
        why = f"the module was built for kernel {stack.next_kernel}"
    elif rival or (old and not (replace and _unload(site, modules, stopped))):
        why = f"{rival or f'driver {old and old.version}'} has the GPUs"
    else:
        why = None
        if old or not stack.loaded:
            changes.run(["modprobe", "nvidia"])
    # GPUDirect and the like come back, whether the old driver went or only some of its modules did.
    lost = [name for name in reversed(modules) if old and not changes.host.exists(f"/sys/module/{name}")]
    if refused := [name for name in lost if not changes.attempt(["modprobe", name]).ok]:
        why = why or f"{refused[0]} did not load with the new driver"
    for unit in dict.fromkeys(["nvidia-persistenced", *[FABRIC_MANAGER] * plan.fabric_manager]):
        enable_service(changes, unit, start=not why)
    for unit in reversed(stopped):
        changes.attempt(["systemctl", "start", unit])
    return plan._replace(needs_reboot=True, pending=(*plan.pending, f"a reboot, because {why}")) if why else plan


def _unload(site: Site, modules: list[str], stopped: list[str]) -> bool:
    """Spares an idle node its reboot, unless a display or something else holds the module."""
    changes = site.changes
    if objection(changes.host, site.allow_disruption):
        return False
    stopped += [unit for unit in DAEMONS if changes.host.run("systemctl", "is-active", unit).ok]
    if stopped:
        changes.run(["systemctl", "stop", *stopped])
    return changes.attempt(["rmmod", *modules]).ok


def load_peermem(changes: Changes, wanted: bool, is_running: bool) -> None:
    if not wanted:
        changes.remove(PEERMEM)
        return
    if is_running and not changes.host.exists("/sys/module/nvidia_peermem"):
        ran = changes.attempt(["modprobe", "nvidia_peermem"])
        if not ran.ok:
            raise ChangeError(
                f"nvidia-peermem does not load ({ran.complaint}). It works only if OFED or DOCA was installed before "
                "the driver. With the open kernel module, NCCL uses dma-buf and needs none"
            )
    changes.write(PEERMEM, "nvidia-peermem\n")


def cap_power(changes: Changes, watts: int | None, is_running: bool) -> None:
    """A cap that is no longer declared lasts until the next boot."""
    path = f"/etc/systemd/system/{POWER_UNIT}"
    if watts is None:
        if changes.host.exists(path):
            changes.run(["systemctl", "disable", "--no-reload", POWER_UNIT])
            changes.remove(path)
        return

    def caps() -> set[float | None]:
        return set(
            map(
                leading_number,
                changes.host.run("nvidia-smi", "--query-gpu=power.limit", "--format=csv,noheader").out.splitlines(),
            )
        )

    if is_running and caps() != {watts}:
        changes.run(["nvidia-smi", f"--power-limit={watts}"])
        if not changes.dry_run and caps() != {watts}:
            raise ChangeError(f"nvidia-smi took the cap of {watts} W, but not every GPU reads it back")
    changes.write(path, POWER_UNIT_TEXT.format(watts=watts))
    enable_service(changes, POWER_UNIT, start=False)
