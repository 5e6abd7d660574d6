"""Builds, formats and mounts volumes. Each step starts from the disks' own state, so any can be the first."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from ..errors import ChangeError, Refusal
from ..host.changes import Changes
from ..host.process import find_tool
from ..knowledge.distros import RHEL, family_of
from ..output.plan import volume_disks, volume_summary
from ..plans.boot_files import with_array, with_volume
from ..plans.storage import VolumePlan, plan_storage
from ..probes import mounts, survey
from ..spec.model import StorageSpec, Volume
from ..values import MIB
from .site import Site
from .system import load_module, refresh_initramfs, settle_udev

# Past md's data offset of up to 129 MiB, so that a new array starts blank as well.
BLANKED = 160 * MIB
PACKAGES = {"mdadm": "mdadm", "mkfs.xfs": "xfsprogs", "mkfs.ext4": "e2fsprogs", "chattr": "e2fsprogs"}
# The members were discarded already: through md it would take minutes. Neither is ever forced.
MKFS = {"xfs": ["mkfs.xfs", "-q", "-K"], "ext4": ["mkfs.ext4", "-q", "-m", "0", "-E", "nodiscard"]}
MKFS_SECONDS = 3600.0
UNKNOWN_YET = "(made by mkfs)"


def converge(site: Site, spec: StorageSpec) -> list[VolumePlan]:
    changes = site.changes

    def plan_all() -> list[VolumePlan]:
        return plan_storage(survey.probe(changes.host, spec.volumes), spec)

    plans, facts = plan_all(), site.facts()
    _check_owners(changes, spec)
    if missing := sorted({PACKAGES[tool] for volume in spec.volumes for tool in _tools(volume) if not find_tool(tool)}):
        site.packages(facts).ensure(missing)
        settle_udev(changes)
        plans = plan_all()  # with mdadm there, udev may have assembled an old array
    if to_assemble := [plan for plan in plans if plan.action == "assemble"]:
        for plan in to_assemble:
            _assemble(changes, plan)
        plans = plan_all()
        if not changes.dry_run and any(plan.action == "assemble" for plan in plans):
            raise ChangeError("mdadm assembled an array, but it is not running: read /proc/mdstat")
    conf = "/etc/mdadm.conf" if family_of(facts.system) == RHEL else "/etc/mdadm/mdadm.conf"
    for plan in plans:
        _converge_volume(changes, plan, conf)
    if any(volume.raid != "none" for volume in spec.volumes):
        refresh_initramfs(changes, facts.system.kernel, conf)
    return plans


def _tools(volume: Volume) -> Iterator[str]:
    yield from (MKFS[volume.filesystem][0], "chattr")
    if volume.raid != "none":
        yield "mdadm"


def _check_owners(changes: Changes, spec: StorageSpec) -> None:
    for volume in spec.volumes:
        for database, name in (("passwd", volume.owner), ("group", volume.group)):
            if name and not name.isdecimal() and not changes.host.run("getent", database, name).ok:
                raise Refusal(f"volume {volume.name}: {name} is not in this host's {database} database")


def _converge_volume(changes: Changes, plan: VolumePlan, conf: str) -> None:
    volume = plan.volume
    device = f"/dev/{plan.device}" if plan.device else f"/dev/md/{volume.name}"
    array_uuid = plan.array_uuid
    if plan.action != "keep":
        changes.note(f"{volume_summary(plan)}, on {'; '.join(volume_disks(plan))}")
    if plan.action == "build":
        _stop(changes, plan)
        for disk in plan.disks:
            changes.blank(f"/dev/{disk.name}", BLANKED, disk.discards)
        settle_udev(changes)
        if volume.raid == "none":
            device = f"/dev/{plan.disks[0].name}"
        else:
            array_uuid = _create(changes, plan)
    elif plan.wipe:
        changes.blank(device, BLANKED, discard=False)
    if array_uuid:
        changes.write(conf, with_array(changes.contents(conf), volume.name, array_uuid))
    is_new = plan.action in ("build", "format")
    if is_new:
        changes.run([*MKFS[volume.filesystem], "-L", volume.name, device], MKFS_SECONDS)
    # In a dry run, an array that was stopped is still stopped, and can't show its filesystem.
    if plan.action != "assemble":
        identity = UNKNOWN_YET if is_new and changes.dry_run else _filesystem_uuid(changes, volume, device)
        changes.write("/etc/fstab", with_volume(changes.contents("/etc/fstab"), volume, identity))
    _mount(changes, volume)


def _filesystem_uuid(changes: Changes, volume: Volume, device: str) -> str:
    contents = survey.contents_of(changes.host, device)
    if not (contents and contents.uuid and contents.filesystem == volume.filesystem):
        raise ChangeError(f"{device} does not read back as {volume.filesystem}")
    return contents.uuid


def _stop(changes: Changes, plan: VolumePlan) -> None:
    for array in plan.stop:
        changes.run(["mdadm", "--stop", f"/dev/{array}"])


def _members(plan: VolumePlan) -> list[str]:
    return [f"/dev/{disk.name}" for disk in plan.disks]


def _create(changes: Changes, plan: VolumePlan) -> str:
    volume, identity = plan.volume, str(uuid.uuid4())
    # mdadm's default for the bitmap differs by release. With homehost any, the name survives a new OS or host name.
    options = [f"--level={volume.raid}", f"--raid-devices={len(plan.disks)}", "--metadata=1.2", "--homehost=any"]
    options += [f"--bitmap={'internal' if volume.bitmap else 'none'}"] * (volume.raid != "0")
    options += [f"--chunk={volume.chunk_kib}"] * bool(volume.chunk_kib) + [f"--layout={volume.layout}"] * bool(
        volume.layout
    )
    load_module(changes, "md_mod")
    changes.run(
        ["mdadm", "--create", f"/dev/md/{volume.name}", "--run", f"--uuid={identity}", *options, *_members(plan)]
    )
    settle_udev(changes)
    return identity


def _assemble(changes: Changes, plan: VolumePlan) -> None:
    _stop(changes, plan)
    load_module(changes, "md_mod")
    name = f"/dev/md/{plan.volume.name}"
    changes.run(["mdadm", "--assemble", name, "--run", f"--uuid={plan.array_uuid}", *_members(plan)])
    settle_udev(changes)


def _mount(changes: Changes, volume: Volume) -> None:
    host, path = changes.host, volume.mount

    def is_mounted() -> bool:
        return any(mount.path == path for mount in mounts.probe(host))

    if not is_mounted():
        changes.make_folder(path)
        # Should the array be missing at some boot, not even root can fill the system disk through the bare folder.
        if not changes.attempt(["chattr", "+i", path]).ok:
            changes.run(["chmod", "0", path])
        changes.run(["mount", path], MKFS_SECONDS)
        if not changes.dry_run and not is_mounted():
            raise ChangeError(f"mount reported no error, but nothing is mounted at {path}")
    for tool, value, fields in (
        ("chown", volume.owner, "%U %u"),
        ("chgrp", volume.group, "%G %g"),
        ("chmod", volume.mode, "%04a"),
    ):
        if value and value not in host.run("stat", "--format", fields, path).out.split():
            # Five digits, or chmod keeps a folder's setgid bit.
            changes.run([tool, value.zfill(5) if tool == "chmod" else value, path])
