"""Mounts, from the kernel's table alone: a mount whose server is dead is never touched."""

from __future__ import annotations

import re

from ..facts.storage import Mount
from ..host.base import Host
from ..values import assignments, unescape

NETWORK_FILESYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "wekafs")


def probe(host: Host) -> tuple[Mount, ...]:
    """Those of block devices and of servers."""
    return tuple(mount for line in _table(host) if (mount := _mount(host, line)))


def points(host: Host) -> dict[str, str]:
    """Every mount point, with its filesystem's type. An automount that has not been triggered is "autofs"."""
    halves = ([half.split(" ") for half in line.partition(" - ")[::2]] for line in _table(host))
    return {unescape(left[4]): right[0] for left, right in halves if len(left) > 4}


def _table(host: Host) -> list[str]:
    """Init's first: the caller may have a namespace of its own."""
    return (host.text("/proc/1/mountinfo") or host.text("/proc/self/mountinfo") or "").split("\n")


def block_device(host: Host, source: str) -> str | None:
    return (host.link_name(source) or source.rpartition("/")[2]) if source.startswith("/dev/") else None


def _mount(host: Host, line: str) -> Mount | None:
    left, right = (half.split(" ") for half in line.partition(" - ")[::2])
    if len(left) < 6 or len(right) < 3:
        return None
    filesystem, source = right[0], unescape(right[1])
    mount = Mount(unescape(left[4]), source, filesystem, read_only="ro" in f"{left[5]},{right[2]}".split(","))
    if filesystem in NETWORK_FILESYSTEMS:
        server = assignments(right[2].replace(",", "\n")).get("addr") or re.split("[@:]", source)[0]
        return mount._replace(server=server)
    if not source.startswith("/dev/") or filesystem == "squashfs":
        return None
    # The number is right even for /dev/root. Btrfs makes one up, so there the name has to do.
    return mount._replace(device=host.link_name(f"/sys/dev/block/{left[2]}") or block_device(host, source))
