"""Decides what each volume needs, from what is on the disks. Whatever is in doubt is refused."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import Refusal
from ..facts.storage import Contents, Disk, Member, Survey
from ..spec.model import StorageSpec, Volume
from ..values import counted
from .boot_files import foreign_source


class VolumePlan(NamedTuple):
    volume: Volume
    disks: tuple[Disk, ...]
    action: str  # build, assemble, format or keep; each is followed by those after it, as far as they are needed
    device: str | None = None  # the kernel's name of what holds the filesystem, once that exists
    array_uuid: str | None = None
    stop: tuple[str, ...] = ()  # idle arrays that are in the way
    wipe: tuple[str, ...] = ()  # devices whose contents were approved for wiping


def plan_storage(survey: Survey, spec: StorageSpec) -> list[VolumePlan]:
    """Plans every volume, or refuses them all with every reason."""
    if survey.problem:
        raise Refusal(survey.problem)
    plans: list[VolumePlan] = []
    reasons = []
    for volume in spec.volumes:
        try:
            plan = _plan_volume(
                survey, spec, volume, taken={disk.name: p.volume.name for p in plans for disk in p.disks}
            )
            _check_mount_point(survey, plan)
            plans.append(plan)
        except Refusal as refusal:
            reasons.append(f"volume {volume.name}: {refusal}")
    if reasons:
        raise Refusal("\n".join(reasons))
    return plans


def wipe_token(identity: str | None, contents: Contents) -> str:
    """It names one device and what is on it now, so an approval lapses when the contents change."""
    return f"{'_'.join((identity or 'unnamed').split())}:{contents.digest}"


def _plan_volume(survey: Survey, spec: StorageSpec, volume: Volume, taken: dict[str, str]) -> VolumePlan:
    disks = _by_path(survey, volume, taken) if volume.disks.paths else _by_description(survey, spec, volume, taken)
    own = [disk for disk in disks if _owner(survey.contents.get(disk.name)) == volume.name]
    # Approving every disk is how a volume that differs from its declaration is built anew.
    if own and not all(_token(survey, disk) in spec.wipe for disk in own):
        return _existing(survey, spec, volume, tuple(own), tuple(disks))
    return _new(survey, spec, volume, tuple(disks))


def _owner(contents: Contents | None) -> str | None:
    """The name of the volume that a disk says it belongs to."""
    if contents and contents.member:
        return contents.member.name
    return contents.label if contents and contents.filesystem else None


def _token(survey: Survey, disk: Disk) -> str:
    return wipe_token(disk.serial or disk.wwn or disk.name, survey.contents[disk.name])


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
    named = set(survey.paths.values())
    return [
        disk
        for disk in survey.storage.disks
        if volume.disks.admits(disk)
        and not (disk.system or disk.name in taken or disk.name in named)
        and _owner(survey.contents.get(disk.name)) not in others
    ]


def _new(survey: Survey, spec: StorageSpec, volume: Volume, disks: tuple[Disk, ...]) -> VolumePlan:
    for disk in disks:
        if disk.name not in survey.contents:
            raise Refusal(f"{disk.label} can't be read: it is broken, or this is not root")
    if len(disks) != volume.disks.total:
        raise Refusal(_miscount(survey, volume, disks))
    identities = [(disk.serial, disk.wwn) for disk in disks if disk.wwn]
    if len(set(identities)) < len(identities):
        raise Refusal("two of its devices have one serial and WWN, so they are two paths to one disk")
    busy = [f"{disk.label} is in use: {use}" for disk in disks if (use := _use(survey, disk, disks))]
    if busy:
        raise Refusal("; ".join(busy))
    filled = [disk for disk in disks if survey.contents[disk.name].found]
    unapproved = [disk for disk in filled if _token(survey, disk) not in spec.wipe]
    if unapproved:
        found = "; ".join(f"{disk.label} holds {survey.contents[disk.name].found}" for disk in unapproved)
        raise Refusal(f"not blank: {found}. {_how_to_wipe([_token(survey, disk) for disk in unapproved])}")
    stop = tuple(sorted({disk.array for disk in disks if disk.array}))
    return VolumePlan(volume, disks, "build", stop=stop, wipe=tuple(disk.name for disk in filled))


def _how_to_wipe(tokens: list[str]) -> str:
    return f"To DESTROY that data, add to local_storage_wipe: {', '.join(tokens)}"


def _miscount(survey: Survey, volume: Volume, disks: tuple[Disk, ...]) -> str:
    absent = [path for path in volume.disks.paths if survey.paths[path] not in {disk.name for disk in disks}]
    if absent:
        return f"not a whole, writable disk of this host: {', '.join(absent)}"
    listed = disks or [disk for disk in survey.storage.disks if not disk.system]
    which = "They are" if disks else "Apart from its system disk, the host has"
    return (
        f"{counted(len(disks), 'disk')} matched, not {volume.disks.total}. "
        f"{which}: {'; '.join(disk.label for disk in listed) or 'none'}"
    )


def _use(survey: Survey, disk: Disk, fellows: tuple[Disk, ...]) -> str | None:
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


def _existing(
    survey: Survey, spec: StorageSpec, volume: Volume, own: tuple[Disk, ...], matched: tuple[Disk, ...]
) -> VolumePlan:
    rebuild = _how_to_wipe([_token(survey, disk) for disk in own])
    members = [survey.contents[disk.name].member for disk in own]
    if len({survey.contents[disk.name].uuid for disk in own}) > 1:
        raise Refusal(f"its disks hold several different volumes of that name: {'; '.join(d.label for d in own)}")
    if differences := _differences(volume, members[0]):
        raise Refusal(f"it exists with {', '.join(differences)}. Declare it as it is, or build it anew. {rebuild}")
    # A member that was kicked out keeps its superblock, so any one disk may not know the array.
    array = next((array for disk in own if (array := survey.storage.array(disk.array)) and array.active), None)
    if volume.disks.paths and len(own) < len(matched) and array and array.missing == 0:
        strangers = "; ".join(disk.label for disk in matched if disk not in own)
        raise Refusal(
            f"it exists, and is whole without {strangers}. Device names can change at any boot: use /dev/disk/by-id"
        )
    device = array.name if array and members[0] else own[0].name
    plan = VolumePlan(volume, own, "keep", device, members[0].uuid if members[0] else None)
    if members[0] and not array:
        if use := next(filter(None, (_use(survey, disk, own) for disk in own)), None):
            raise Refusal(f"its array is not running, and a member is in use: {use}")
        return plan._replace(action="assemble", device=None, stop=tuple(sorted({d.array for d in own if d.array})))
    return _with_filesystem(survey, spec, plan)


def _differences(volume: Volume, member: Member | None) -> list[str]:
    have = (
        ("none", 1, None, None)
        if member is None
        else (member.level, member.raid_disks, member.layout, member.chunk_kib)
    )
    want = (volume.raid, volume.disks.total, volume.layout, volume.chunk_kib)
    return [
        f"{name} {value} (declared: {declared})"
        for name, value, declared in zip(("raid", "disks", "layout", "chunk_kib"), have, want)
        if declared not in (None, value)
    ]


def _with_filesystem(survey: Survey, spec: StorageSpec, plan: VolumePlan) -> VolumePlan:
    device = str(plan.device)
    contents, array = survey.contents.get(device), survey.storage.array(device)
    if contents is None:
        raise Refusal(f"/dev/{device} can't be read")
    places = [mount.path for mount in survey.storage.mounts if mount.device == device]
    uses = array.used_by if array else plan.disks[0].used_by
    if plan.volume.mount not in places and (uses or contents.claimed):
        raise Refusal(f"it is in use elsewhere: {uses[0] if uses else f'something has /dev/{device} open exclusively'}")
    if contents.filesystem == plan.volume.filesystem:
        return plan
    if contents.found is None:
        return plan._replace(action="format")
    token = wipe_token(plan.volume.name, contents)
    if token not in spec.wipe or places:
        advice = "It is mounted, so it is left as it is" if places else _how_to_wipe([token])
        raise Refusal(f"/dev/{device} holds {contents.found}, not {plan.volume.filesystem}. {advice}")
    return plan._replace(action="format", wipe=(device,))


def _check_mount_point(survey: Survey, plan: VolumePlan) -> None:
    path = plan.volume.mount
    mount = survey.storage.mount_at(path)
    if mount and (mount.device is None or mount.device != plan.device):
        raise Refusal(f"{mount.source} is already mounted at {path}")
    if path in survey.occupied:
        raise Refusal(f"{path} is not an empty folder, and mounting would hide what is there: move it away first")
    contents = survey.contents.get(plan.device or "")
    source = foreign_source(survey.fstab, plan.volume)
    is_this_volume = contents and plan.action == "keep" and (mount or source == f"UUID={contents.uuid}")
    if source and not is_this_volume and plan.action != "assemble":
        raise Refusal(f"/etc/fstab already mounts {source} at {path}: remove that line, or choose another mount point")
