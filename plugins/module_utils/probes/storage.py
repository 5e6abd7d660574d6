"""Disks and md arrays from sysfs, with everything that uses them."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.storage import Array, Disk, Storage
from ..host.base import Host
from ..values import integer
from . import mounts
from .pci import locate

BLOCK = "/sys/block"
SYSTEM_MOUNTS = ("/", "/boot", "/boot/efi", "/efi", "/usr", "/var")
SWAP = "swap"
TRANSPORTS = (("/usb", "usb"), ("/nvme", "nvme"), ("/ata", "sata"), ("/virtio", "virtio"), ("/host", "scsi"))


class _Usage:
    """Follows partitions and holders upward, to whatever is mounted on top."""

    def __init__(self, host: Host, places: list[tuple[str | None, str]]) -> None:
        self.host, self.places = host, places

    def holders(self, name: str) -> list[str]:
        return self.host.names(f"/sys/class/block/{name}/holders")

    def partitions(self, name: str) -> list[str]:
        return [entry for entry in self.host.names(f"{BLOCK}/{name}") if entry.startswith(name)]

    def places_above(self, name: str, depth: int = 8) -> Iterator[str]:
        yield from (place for device, place in self.places if device == name)
        for upper in [*self.partitions(name), *self.holders(name)] if depth else ():
            yield from self.places_above(upper, depth - 1)

    def uses(self, name: str, apart_from: str | None = None) -> Iterator[str]:
        for part in (name, *self.partitions(name)):
            for place in (place for device, place in self.places if device == part):
                yield f"{part} is swap" if place == SWAP else f"{part} is mounted at {place}"
            for holder in self.holders(part):
                if holder != apart_from:
                    yield f"{part} is held by {self.host.text(f'{BLOCK}/{holder}/dm/name') or holder}"


def probe(host: Host) -> Storage:
    mounted = mounts.probe(host)
    swaps = [line.split()[0] for line in (host.text("/proc/swaps") or "").splitlines()[1:] if line.split()]
    places = [(mount.device, mount.path) for mount in mounted] + [(mounts.block_device(host, s), SWAP) for s in swaps]
    usage = _Usage(host, places)
    names = sorted(host.names(BLOCK), key=lambda name: (len(name), name))
    disks = (
        _disk(host, name, usage) for name in names if not name.startswith(("md", "dm-", "zram", "ram", "sr", "fd"))
    )
    arrays = (_array(host, name, usage) for name in names if name.startswith("md"))
    return Storage(tuple(filter(None, disks)), tuple(filter(None, arrays)), mounted)


def _disk(host: Host, name: str, usage: _Usage) -> Disk | None:
    folder = f"{BLOCK}/{name}"
    sectors = host.number(f"{folder}/size")
    # Hidden disks are the single paths of NVMe multipath. Snap's loop devices are read-only.
    if not sectors or host.number(f"{folder}/hidden") or host.number(f"{folder}/ro"):
        return None
    paths = host.names(f"{folder}/multipath")
    place = host.link(f"{BLOCK}/{paths[0] if paths else name}") or ""
    _, addresses = locate(place)
    array = next((holder for holder in usage.holders(name) if holder.startswith("md")), None)
    return Disk(
        name,
        sectors * 512,
        model=host.text(f"{folder}/device/model"),
        serial=host.text(f"{folder}/device/serial") or host.text(f"{folder}/serial") or _scsi_serial(host, folder),
        wwn=host.text(f"{folder}/wwid") or host.text(f"{folder}/device/wwid"),
        transport=next((transport for mark, transport in TRANSPORTS if mark in place), None),
        rotational=host.number(f"{folder}/queue/rotational") == 1,
        pci=addresses[-1] if addresses else None,
        discards=bool(host.number(f"{folder}/queue/discard_max_bytes")),
        system=any(place in (*SYSTEM_MOUNTS, SWAP) for place in usage.places_above(name)),
        array=array,
        used_by=tuple(usage.uses(name, apart_from=array)),
    )


def _scsi_serial(host: Host, folder: str) -> str | None:
    return (host.read(f"{folder}/device/vpd_pg80") or b"")[4:].decode(errors="replace").strip(" \0") or None


def _array(host: Host, name: str, usage: _Usage) -> Array | None:
    folder = f"{BLOCK}/{name}/md"
    state = host.text(f"{folder}/array_state")
    if state in (None, "clear") or (host.text(f"{folder}/metadata_version") or "") in ("external:imsm", "external:ddf"):
        return None
    activity = host.text(f"{folder}/sync_action")
    done, total = (integer(part) for part in (host.text(f"{folder}/sync_completed") or "").partition("/")[::2])
    return Array(
        name,
        level=host.text(f"{folder}/level") or None,
        active=state not in ("inactive", "broken"),
        members=tuple(entry[4:] for entry in host.names(folder) if entry.startswith("dev-")),
        raid_disks=integer((host.text(f"{folder}/raid_disks") or "").partition(" ")[0]),
        # Levels with no redundancy have no such file.
        missing=host.number(f"{folder}/degraded") if host.exists(f"{folder}/degraded") else 0,
        activity=None if activity in ("idle", "frozen") else activity,
        progress_percent=100 * done // total if done is not None and total else None,
        used_by=tuple(usage.uses(name)),
    )
