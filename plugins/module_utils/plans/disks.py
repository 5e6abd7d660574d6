"""Which disks a volume's declaration means, and whether they may be written."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Refusal
from ..facts.storage import Contents, Disk, Survey
from ..spec.model import StorageSpec, Volume
from ..values import counted


def matching(survey: Survey, spec: StorageSpec, volume: Volume, taken: dict[str, str]) -> tuple[Disk, ...]:
    """`taken` has, by disk, the volume that was planned on it."""
    return tuple(
        _by_path(survey, volume, taken) if volume.disks.paths else _by_description(survey, spec, volume, taken)
    )


def _by_path(survey: Survey, volume: Volume, taken: dict[str, str]) -> list[Disk]:
    known = {disk.name: disk for disk in survey.storage.disks}
    disks: list[Disk] = []
    for path in volume.disks.paths:
        disk = known.get(survey.paths[path])
        if disk is None:
            continue  # an existing array is then degraded, and a new one is refused for its count
        if disk.system:
            raise Refusal(f"{disk.label} holds the running system (root, boot or swap), and is never used")
        if disk in disks or disk.name in taken:
            raise Refusal(
                f"{disk.label} is named twice: as {path}, and before in volume {taken.get(disk.name, volume.name)}"
            )
        disks.append(disk)
    return disks


def _by_description(survey: Survey, spec: StorageSpec, volume: Volume, taken: dict[str, str]) -> list[Disk]:
    others = {other.name for other in spec.volumes} - {volume.name}
    naming = [other.disks for other in spec.volumes if other.disks.names_them and not volume.disks.names_them]
    named = {*survey.paths.values(), *(d.name for d in survey.storage.disks if any(it.admits(d) for it in naming))}
    return [
        disk
        for disk in survey.storage.disks
        if volume.disks.admits(disk)
        and not (disk.system or disk.name in taken or disk.name in named)
        and owner(survey.contents.get(disk.name)) not in others
    ]


def owner(contents: Contents | None) -> str | None:
    """The name of the volume that a disk says it belongs to."""
    if contents and contents.member:
        return contents.member.name
    return contents.label if contents and contents.filesystem else None


def wipe_token(identity: str | None, contents: Contents) -> str:
    """It names one device and what is on it now, so an approval lapses when the contents change."""
    return f"{'_'.join((identity or 'unnamed').split())}:{contents.digest}"


def token_of(survey: Survey, disk: Disk) -> str:
    return wipe_token(disk.serial or disk.wwn or disk.name, survey.contents[disk.name])


def how_to_wipe(tokens: Sequence[str]) -> str:
    return f"To DESTROY that data, add to local_storage_wipe: {', '.join(tokens)}"


def labels(disks: Sequence[Disk]) -> str:
    return "; ".join(disk.label for disk in disks)


def require_writable(survey: Survey, spec: StorageSpec, disks: Sequence[Disk]) -> tuple[str, ...]:
    """The one gate before any write to a disk. Returns those that hold something, all of them approved."""
    for disk in disks:
        twins = [other for other in survey.storage.disks if disk.wwn and other.identity == disk.identity]
        if len(twins) > 1:
            raise Refusal(f"{labels(twins)} have one serial and WWN, so they are two paths to one disk")
    if busy := [f"{disk.label} is in use: {use}" for disk in disks if (use := use_of(survey, disk, disks))]:
        raise Refusal("; ".join(busy))
    filled = [disk for disk in disks if survey.contents[disk.name].found]
    if unapproved := [disk for disk in filled if token_of(survey, disk) not in spec.wipe]:
        found = "; ".join(f"{disk.label} holds {survey.contents[disk.name].found}" for disk in unapproved)
        raise Refusal(f"not blank: {found}. {how_to_wipe([token_of(survey, disk) for disk in unapproved])}")
    return tuple(disk.name for disk in filled)


def use_of(survey: Survey, disk: Disk, fellows: Sequence[Disk]) -> str | None:
    """Why a disk may not be written, whatever was approved."""
    if disk.used_by:
        return disk.used_by[0]
    if disk.array is None:
        return "another program or the kernel has it open exclusively" if survey.contents[disk.name].claimed else None
    array, contents = survey.storage.array(disk.array), survey.contents.get(disk.array)
    if array is None or array.used_by or (contents and contents.claimed):
        return f"it is a member of {disk.array}" + (
            f", and {array.used_by[0]}" if array and array.used_by else ", which is busy"
        )
    if not set(array.members) <= {fellow.name for fellow in fellows}:
        return f"it is a member of {disk.array}, which has other disks too"
    return None


def miscount(survey: Survey, volume: Volume, disks: Sequence[Disk]) -> str:
    absent = [path for path in volume.disks.paths if survey.paths[path] not in {disk.name for disk in disks}]
    if absent:
        return f"not a whole, writable disk of this host: {', '.join(absent)}"
    listed = disks or [disk for disk in survey.storage.disks if not disk.system]
    which = "They are" if disks else "Apart from its system disk, the host has"
    return f"{counted(len(disks), 'disk')} matched, not {volume.disks.total}. {which}: {labels(listed) or 'none'}"
