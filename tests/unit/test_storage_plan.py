"""Which disks a volume may write to. tests/guest has the same on real disks."""

import random

import pytest

from plugins.module_utils.errors import Refusal
from plugins.module_utils.facts.storage import Array, Contents, Disk, Member, Mount, Storage, Survey
from plugins.module_utils.plans.boot_files import with_array, with_volume
from plugins.module_utils.plans.disks import wipe_token
from plugins.module_utils.plans.storage import plan_storage
from plugins.module_utils.spec.parse import parse_spec

BLANK, DATA = Contents(None, "0"), Contents("a signature of ext4", "d1", filesystem="ext4", uuid="f")
MEMBER = Contents("a signature of linux_raid_member", "m1", uuid="u", member=Member("u", "data", "10", 4, 512, "n2"))
XFS = Contents("a signature of xfs", "x1", filesystem="xfs", uuid="fs", label="data")
NAMES = ("a", "b", "c", "d")


def disk(name, **details):
    return Disk(name, 10**12, "MODEL", f"S{name}", f"eui.{name}", "nvme")._replace(**details)


def spec(wipe=(), **changes):
    volume = {"name": "data", "disks": {"model": "model", "count": 4}, "mount": "/data", **changes}
    return parse_spec({"storage": {"volumes": [volume], "wipe": list(wipe)}}).storage


def survey(disks=None, contents=None, arrays=(), mounts=(), paths=None, occupied=(), fstab=""):
    disks = (disk("root", system=True), *(disks or map(disk, NAMES)))
    return Survey(
        Storage(disks, arrays, mounts),
        paths or {},
        {**{d.name: BLANK for d in disks}, **(contents or {})},
        occupied,
        fstab,
    )


def running(on_array=XFS, names=NAMES, **more):
    array = Array(
        "md127",
        "raid10",
        True,
        names,
        4,
        4 - len(names),
        used_by=("md127 is mounted at /data",) * bool(more.get("mounts")),
    )
    return survey(
        [disk(name, array="md127") for name in names],
        {**dict.fromkeys(names, MEMBER), "md127": on_array},
        (array,),
        **more,
    )


def test_blank_disks_need_no_approval_and_the_system_disk_is_not_counted():
    (plan,) = plan_storage(survey(), spec())
    assert (plan.action, tuple(d.name for d in plan.disks), plan.wipe) == ("build", NAMES, ())


@pytest.mark.parametrize(
    ("found", "action"),
    [
        (running(), "keep"),
        (running(names=NAMES[:3]), "keep"),
        (
            running(
                mounts=(Mount("/data", "/dev/md127", "xfs", "md127"),), fstab="/dev/md/data /data xfs defaults 0 0"
            ),
            "keep",
        ),
        (running(BLANK), "format"),
        (survey(contents=dict.fromkeys(NAMES, MEMBER)), "assemble"),
    ],
)
def test_a_volume_is_taken_up_from_wherever_it_is(found, action):
    assert plan_storage(found, spec())[0].action == action


@pytest.mark.parametrize("readable", [True, False])
def test_a_running_array_is_kept_whichever_member_has_been_kicked_out(readable):
    found = running(names=NAMES[1:], mounts=(Mount("/data", "/dev/md127", "xfs", "md127"),))
    storage = found.storage._replace(disks=(disk("a"), *found.storage.disks))
    (plan,) = plan_storage(
        found._replace(storage=storage, contents={**found.contents, **({"a": MEMBER} if readable else {})}), spec()
    )
    assert (plan.action, plan.device, plan.stop) == ("keep", "md127", ())


BY_PATH = {"disks": [f"/dev/{name}" for name in "1234"]}


@pytest.mark.parametrize(
    ("found", "changes", "words"),
    [
        (
            survey(contents={"b": DATA}),
            {},
            "/dev/b (MODEL, serial Sb) holds a signature of ext4. To DESTROY that data, add to local_storage_wipe: Sb:d1",
        ),
        (survey(contents={"b": DATA}), {"wipe": ["Sb:d0", "Sa:d1", "Sb"]}, "not blank"),
        (survey([*map(disk, "abcde")]), {}, "5 disks matched, not 4"),
        (
            survey([*map(disk, "abc"), disk("d", used_by=("dp1 is held by vg-home",))]),
            {},
            "in use: dp1 is held by vg-home",
        ),
        (survey(contents={"a": BLANK._replace(claimed=True)}), {}, "open exclusively"),
        (survey([*map(disk, "abc"), disk("d", serial="Sa", wwn="eui.a")]), {}, "two paths to one disk"),
        (survey(paths=dict(zip(BY_PATH["disks"], ("a", "b", "c", "root")))), BY_PATH, "holds the running system"),
        (survey(paths=dict(zip(BY_PATH["disks"], "abca"))), BY_PATH, "named twice"),
        (
            survey(paths=dict(zip(BY_PATH["disks"], ("a", "b", "c", "dp1")))),
            BY_PATH,
            "not a whole, writable disk of this host: /dev/4",
        ),
        (survey(occupied=("/data",)), {}, "/data is not an empty folder"),
        (survey(mounts=(Mount("/data", "nas:/data", "nfs"),)), {}, "nas:/data is already mounted at /data"),
        (survey(fstab="/dev/sdz /data/ ext4 defaults 0 0"), {}, "/etc/fstab already mounts /dev/sdz"),
        (running(), {"raid": 0}, "it exists with raid 10 (declared: 0)"),
        (running(), {"filesystem": "ext4"}, "holds a signature of xfs, not ext4"),
        (
            running(mounts=(Mount("/data", "/dev/md127", "xfs", "md127"),)),
            {"wipe": [f"S{name}:m1" for name in NAMES]},
            "md127 is mounted at /data",
        ),
    ],
)
def test_refusals(found, changes, words):
    with pytest.raises(Refusal) as refusal:
        plan_storage(found, spec(**changes))
    assert words in str(refusal.value)


def test_approval_is_for_one_disk_as_it_is_now():
    assert plan_storage(survey(contents={"b": DATA}), spec(["Sb:d1"]))[0].wipe == ("b",)
    (rebuilt,) = plan_storage(running(), spec([f"S{name}:m1" for name in NAMES], raid=0))
    assert (rebuilt.action, rebuilt.stop, rebuilt.wipe) == ("build", ("md127",), NAMES)


def test_no_plan_writes_to_a_disk_that_is_in_use_or_holds_unapproved_data():
    chance, built = random.Random(5), 0

    def rarely(odds=0.08):
        return chance.random() < odds

    for _ in range(4000):
        disks = [
            disk(name, system=rarely(), used_by=("mounted",) * rarely(), array="md0" if rarely() else None)
            for name in "abcde"[: chance.choice([4, 4, 5])]
        ]
        contents = {
            d.name: chance.choice([BLANK] * 5 + [DATA, MEMBER, XFS])._replace(claimed=rarely(0.03)) for d in disks
        }
        members = (*(d.name for d in disks if d.array), *["elsewhere"] * rarely(0.3))
        array = Array("md0", "raid10", rarely(0.7), members, 4, used_by=("mounted",) * rarely(0.4))
        contents["md0"] = chance.choice([BLANK, DATA, XFS])
        wipe = [wipe_token(d.serial, contents[d.name]) for d in disks if rarely(0.7)]
        try:
            (plan,) = plan_storage(survey(disks, contents, (array,)), spec(wipe))
        except Refusal:
            continue
        assert not (plan.stop and array.used_by)
        assert plan.action != "format" or contents[plan.device].found is None
        for target in plan.disks if plan.action == "build" else ():
            built += 1
            assert not (target.system or target.used_by)
            assert not (array.used_by or "elsewhere" in members) if target.array else not contents[target.name].claimed
            assert contents[target.name].found is None or wipe_token(target.serial, contents[target.name]) in wipe
    assert built > 400


def test_fstab_keeps_the_users_lines_and_has_one_of_ours():
    (volume,) = spec(mount="/mnt/my data").volumes
    theirs = "# disks\r\n\nLABEL=root  /  ext4  defaults 0 1\n#UUID=old /mnt/my\\040data xfs defaults"
    once = with_volume(theirs, volume, "one")
    assert (
        once
        == f"{theirs}\nUUID=one /mnt/my\\040data xfs noatime,nofail,x-systemd.device-timeout=60s,x-systemd.before=local-fs.target,x-gpunode.volume=data 0 0\n"
    )
    assert with_volume(once + "tmpfs /x tmpfs\n", volume, "two") == once.replace("=one", "=two") + "tmpfs /x tmpfs\n"


def test_mdadm_conf_never_names_one_device_twice():
    uuid, old = "01234567-89ab-cdef-0123-456789abcdef", "MAILADDR root\nARRAY /dev/md/data UUID=1:2:3:4\n"
    new = with_array(old, "data", uuid)
    assert (
        new
        == "MAILADDR root\n# ARRAY /dev/md/data UUID=1:2:3:4\nARRAY /dev/md/data metadata=1.2 UUID=01234567:89abcdef:01234567:89abcdef\n"
    )
    assert with_array(new, "data", uuid) == new
