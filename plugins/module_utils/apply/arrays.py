"""Makes, starts and mends md arrays."""

from __future__ import annotations

import uuid
from collections.abc import Iterable

from ..facts.storage import Disk
from ..host.changes import Changes
from ..plans.storage import VolumePlan
from ..values import MIB
from .system import load_module, settle_udev

# Past md's data offset of up to 129 MiB, so that a new array starts blank as well.
BLANKED = 160 * MIB


def clear(changes: Changes, disks: Iterable[Disk], idle_arrays: Iterable[str]) -> None:
    _stop(changes, idle_arrays)
    for disk in disks:
        changes.blank(f"/dev/{disk.name}", BLANKED, disk.discards)
    settle_udev(changes)


def create(changes: Changes, plan: VolumePlan) -> str:
    """Returns its UUID."""
    volume, identity = plan.volume, str(uuid.uuid4())
    options = {
        "level": volume.raid,
        "raid-devices": volume.members,
        "spare-devices": volume.spares,
        "metadata": "1.2",
        "homehost": "any",  # so that the name survives a new OS or host name
        "uuid": identity,
        "bitmap": volume.raid != "0" and ("internal" if volume.bitmap else "none"),  # its default differs by release
        "chunk": volume.chunk_kib,
        "layout": volume.layout,
    }
    flags = (f"--{name}={value}" for name, value in options.items() if value)
    load_module(changes, "md_mod")
    # The disks were blanked a moment ago, so --run passes over no question but that of unlike sizes.
    changes.run(["mdadm", "--create", f"/dev/md/{volume.name}", "--run", *flags, *_paths(plan.disks)])
    settle_udev(changes)
    return identity


def assemble(changes: Changes, plan: VolumePlan) -> None:
    _stop(changes, plan.stop)
    load_module(changes, "md_mod")
    name = f"/dev/md/{plan.volume.name}"
    changes.run(["mdadm", "--assemble", name, "--run", f"--uuid={plan.array_uuid}", *_paths(plan.disks)])
    settle_udev(changes)


def replace(changes: Changes, plan: VolumePlan, device: str) -> None:
    """The rebuild goes on in the background."""
    for members in ("--fail=detached", "--remove=detached", "--remove=failed"):
        changes.run(["mdadm", device, *members.split("=")])
    clear(changes, plan.replacement.disks, plan.replacement.stop)
    changes.run(["mdadm", device, "--add", *_paths(plan.replacement.disks)])


def _stop(changes: Changes, arrays: Iterable[str]) -> None:
    for array in arrays:
        changes.run(["mdadm", "--stop", f"/dev/{array}"])


def _paths(disks: Iterable[Disk]) -> list[str]:
    return [f"/dev/{disk.name}" for disk in disks]
