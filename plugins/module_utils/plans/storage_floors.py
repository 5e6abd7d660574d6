"""How fast the filesystem under a folder should be."""

from __future__ import annotations

from ..facts.node import Facts
from ..knowledge import speeds
from ..knowledge.speeds import Medium
from ..values import counted, holder_of

PARITY = {"raid5": 1, "raid6": 2}


def floors_of(facts: Facts, folder: str, cores: int) -> Medium | None:
    """None where the drives can't be seen, or say nothing of their speed: in a guest, or over the network."""
    storage = facts.storage
    if storage is None or facts.system.virtual:
        return None
    point = holder_of(folder, (mount.path for mount in storage.mounts))
    disks = [disk for disk in storage.disks if point in disk.holds]
    if not disks or any(disk.transport not in ("nvme", "sata", "scsi") for disk in disks):
        return None
    media = (
        speeds.HARD_DISK if d.rotational else speeds.NVME if d.transport == "nvme" else speeds.SATA_SSD for d in disks
    )
    medium = min(media, key=lambda medium: medium.read)
    array = next((array for array in storage.arrays if point in array.holds), None)
    if array is None:  # one disk; or LVM, which may not stripe
        return medium._replace(name=f"one {medium.name} drive", iops=min(medium.iops, cores * speeds.IOPS_OF_A_CORE))
    members, level = array.raid_disks or len(disks), array.level or ""
    stripes = {"raid0": members, "raid10": members // 2}.get(level) or (
        members - PARITY[level] if level in PARITY else 1
    )
    # Parity has to be worked out by one thread, so there the drives' number promises nothing.
    write = medium.write * (0.5 if level in PARITY else stripes * speeds.ARRAY_SHARE)
    return Medium(
        f"{level} of {counted(members, f'{medium.name} drive')}",
        read=medium.read * stripes * speeds.ARRAY_SHARE,
        write=min(write, speeds.WRITE_OF_A_CORE),
        iops=min(medium.iops * stripes * speeds.ARRAY_SHARE, cores * speeds.IOPS_OF_A_CORE),
        latency=medium.latency,
    )
