"""Mounts what fstab lists."""

from __future__ import annotations

from ..errors import ChangeError
from ..probes import mounts
from .site import Site
from .system import reload_systemd

FSTAB = "/etc/fstab"


def ensure_mounted(site: Site, path: str, seconds: float, *options: str) -> None:
    changes = site.changes
    # With the unit that it made of an older line, systemd would unmount the new filesystem at once.
    reload_systemd(changes, site.allow_disruption, FSTAB)
    if path in mounts.points(changes.host):
        return
    changes.make_folder(path)
    # Should the mount be missing at some boot, not even root can fill the system disk through the bare folder.
    if not changes.attempt(["chattr", "+i", path]).ok:
        changes.run(["chmod", "0", path])
    changes.run(["mount", *options, "--target", path], seconds)
    if not changes.dry_run and path not in mounts.points(changes.host):
        raise ChangeError(f"mount reported no error, but nothing is mounted at {path}")
