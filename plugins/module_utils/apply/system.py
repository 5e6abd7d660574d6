"""Services, kernel modules and the initramfs."""

from __future__ import annotations

import re

from ..host.changes import Changes
from ..host.process import find_tool
from ..values import release_key

INITRAMFS_SECONDS = 1800.0


def enable_service(changes: Changes, unit: str, start: bool) -> None:
    """Without a reload of systemd, which would take the GPUs away from running containers."""
    if not changes.host.run("systemctl", "is-enabled", unit).ok:
        changes.run(["systemctl", "enable", "--no-reload", unit])
    if start and not changes.host.run("systemctl", "is-active", unit).ok:
        changes.run(["systemctl", "start", unit], seconds=600)


def load_module(changes: Changes, name: str) -> None:
    """Where this kernel has it."""
    if not changes.host.exists(f"/sys/module/{name}") and changes.host.run("modinfo", name).ok:
        changes.run(["modprobe", name])


def settle_udev(changes: Changes) -> None:
    if not changes.dry_run:
        changes.host.run("udevadm", "settle")


def refresh_initramfs(changes: Changes, running: str | None, config: str) -> None:
    """Rebuilds each image that could boot next and is older than a file that belongs in it."""
    host = changes.host
    for name in host.names("/boot"):
        image = re.fullmatch(r"initrd\.img-(\d.*)|initramfs-([1-9].*?)(?<!kdump)\.img", name)
        kernel = image and (image[1] or image[2])
        if not kernel or not host.exists(f"/lib/modules/{kernel}") or release_key(kernel) < release_key(running or ""):
            continue
        if changes.is_newer(config, than=f"/boot/{name}"):
            argv = (
                ["update-initramfs", "-u", "-k"] if find_tool("update-initramfs") else ["dracut", "--force", "--kver"]
            )
            changes.run([*argv, kernel], INITRAMFS_SECONDS)
