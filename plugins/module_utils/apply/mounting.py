"""Mounts what fstab lists."""

from __future__ import annotations

from ..errors import ChangeError
from ..probes import mounts
from ..values import holder_of
from .site import Site
from .system import reload_systemd

FSTAB = "/etc/fstab"


def ensure_mounted(site: Site, path: str, seconds: float, *options: str) -> None:
    changes = site.changes
    # With the unit that it made of an older line, systemd would unmount the new filesystem at once.
    reload_systemd(changes, site.allow_disruption, FSTAB)
    if path in mounts.points(changes.host):
        return
    # The plan could not see inside a filesystem that has been mounted above it since.
    if changes.host.names(path):
        raise ChangeError(f"{path} is not an empty folder, and mounting would hide what is there")
    changes.make_folder(path)
    points = mounts.points(changes.host)
    is_local = points.get(holder_of(path, points)) not in mounts.NETWORK_FILESYSTEMS
    # Should the mount be missing at some boot, not even root can fill the system disk through the bare folder.
    if is_local and not changes.attempt(["chattr", "+i", path]).ok:
        changes.run(["chmod", "0", path])
    changes.run(["mount", *options, "--target", path], seconds)
    if not changes.dry_run and path not in mounts.points(changes.host):
        raise ChangeError(f"mount reported no error, but nothing is mounted at {path}")
