"""Disks, arrays and mounts."""

from __future__ import annotations

from typing import NamedTuple


class Disk(NamedTuple):
    name: str  # the kernel's, which can change at any boot
    size: int
    model: str | None = None
    serial: str | None = None
    wwn: str | None = None
    transport: str | None = None  # nvme, sata, scsi, usb, virtio
    rotational: bool = False
    pci: str | None = None
    discards: bool = False
    system: bool = False  # it holds root, boot or swap
    array: str | None = None  # the md device that holds the whole disk
    used_by: tuple[str, ...] = ()  # every other use, in words

    @property
    def label(self) -> str:
        return f"/dev/{self.name} ({self.model or 'unknown model'}, serial {self.serial or 'unknown'})"


class Array(NamedTuple):
    name: str
    level: str | None  # raid10
    active: bool
    members: tuple[str, ...] = ()
    raid_disks: int | None = None
    missing: int | None = 0
    activity: str | None = None  # resync, recover, check, repair, reshape
    progress_percent: int | None = None
    used_by: tuple[str, ...] = ()


class Mount(NamedTuple):
    path: str
    source: str
    filesystem: str
    device: str | None = None  # the kernel's name of its block device
    read_only: bool = False
    server: str | None = None  # a network mount's address


class Storage(NamedTuple):
    disks: tuple[Disk, ...] = ()
    arrays: tuple[Array, ...] = ()
    mounts: tuple[Mount, ...] = ()

    def mount_at(self, path: str) -> Mount | None:
        return next((mount for mount in reversed(self.mounts) if mount.path == path), None)

    def array(self, name: str | None) -> Array | None:
        return next((array for array in self.arrays if array.name == name), None)


class Member(NamedTuple):
    """What an md superblock says of its array."""

    uuid: str
    name: str  # without the host
    level: str
    raid_disks: int
    chunk_kib: int
    layout: str | None  # RAID 10's: n2


class Contents(NamedTuple):
    """What is on a block device."""

    found: str | None  # in words; None when it is blank
    digest: str  # of its first and last bytes
    claimed: bool = False
    filesystem: str | None = None
    uuid: str | None = None
    label: str | None = None
    member: Member | None = None


class Survey(NamedTuple):
    """The closer look at storage that planning needs."""

    storage: Storage
    paths: dict[str, str]  # declared device path: the kernel's name
    contents: dict[str, Contents]  # by the kernel's name; what can't be read is left out
    occupied: tuple[str, ...]  # declared mount points that hold files, or are not folders
    fstab: str
    problem: str | None = None  # why there is none of the above
