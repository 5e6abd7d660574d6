"""Mounts, from the kernel's table alone: a mount whose server is dead is never touched."""

from __future__ import annotations

import re

from ..facts.storage import Mount
from ..host.base import Host
from ..values import assignments

NETWORK_FILESYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "wekafs")


def probe(host: Host) -> tuple[Mount, ...]:
    """Those of block devices and of servers. Init's table first: the caller may have a namespace of its own."""
    table = host.text("/proc/1/mountinfo") or host.text("/proc/self/mountinfo") or ""
    return tuple(mount for line in table.split("\n") if (mount := _mount(host, line)))


def unescape(field: str) -> str:
    """mountinfo and fstab write a space as \\040."""
    return re.sub(r"\\([0-3][0-7]{2})", lambda match: chr(int(match[1], 8)), field)


def block_device(host: Host, source: str) -> str | None:
    return (host.link_name(source) or source.rpartition("/")[2]) if source.startswith("/dev/") else None


def _mount(host: Host, line: str) -> Mount | None:
    left, right = (half.split(" ") for half in line.partition(" - ")[::2])
    if len(left) < 6 or len(right) < 3:
        return None
    filesystem, source = right[0], unescape(right[1])
    mount = Mount(unescape(left[4]), source, filesystem, read_only="ro" in left[5].split(","))
    if filesystem in NETWORK_FILESYSTEMS:
        server = assignments(right[2].replace(",", "\n")).get("addr") or re.split("[@:]", source)[0]
        return mount._replace(server=server)
    if not source.startswith("/dev/") or filesystem == "squashfs":
        return None
    # The number is right even for /dev/root. Btrfs makes one up, so there the name has to do.
    return mount._replace(device=host.link_name(f"/sys/dev/block/{left[2]}") or block_device(host, source))
