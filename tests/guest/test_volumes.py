"""Refusals, adoption, interruption and replacement, on the guest's real kernel, mdadm and drives."""

import itertools
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.workspace import LabError, wait_for
from support.volumes import FILL, INTACT, pair

DATA = {"name": "data", "disks": {"model": "QEMU NVMe*", "count": 4}, "mount": "/data"}
HOLD = "cp /usr/bin/python3 /tmp/holder; /tmp/holder -c 'import os, time; os.open(\"{}\", os.O_EXCL); time.sleep(900)' >/dev/null 2>&1 & sleep 5"


def tokens(run):
    return sorted(set(re.findall(r"LAB\d+:[0-9a-f]{12}", run.said)))


def written(guest):
    """Every byte of the drives that is not in a hole, read from outside the guest."""
    guest.shell("sync")
    return [guest.digest(number) for number in range(4)]


@pytest.mark.parametrize(
    ("fault", "changes", "words"),
    [
        ("mkfs.ext4 -q /dev/nvme2n1", {}, "holds a signature of ext4"),
        ("echo 'label: gpt' | sfdisk -q /dev/nvme1n1", {}, "holds a gpt partition table"),
        ("echo raw | dd of=/dev/nvme3n1 bs=1M seek=2047 conv=fsync status=none", {}, "unrecognised data at its end"),
        ("mkswap -q /dev/nvme0n1; swapon /dev/nvme0n1", {}, "3 disks matched, not 4"),
        ("mkfs.xfs -q /dev/nvme0n1; mount -o ro,norecovery /dev/nvme0n1 /mnt", {}, "nvme0n1 is mounted at /mnt"),
        ("vgcreate -qq lab /dev/nvme1n1; lvcreate -qq -n home -L 8M lab", {}, "nvme1n1 is held by lab-home"),
        (HOLD.format("/dev/nvme2n1"), {}, "has it open exclusively"),
        (
            "mdadm -q --create /dev/md9 --run --level=0 -n2 /dev/nvme[01]n1; mkfs.xfs -qK /dev/md9; mount -o ro,norecovery /dev/md9 /mnt",
            {},
            "it is a member of md9, and md9 is mounted at /mnt",
        ),
        ("true", {"disks": ["/dev/vda"]}, "holds the running system"),
        ("ln -sf nvme0n1 /dev/alias", {"disks": ["/dev/nvme0n1", "/dev/alias"], "raid": 1}, "is named twice"),
        ("mkdir -p /full; touch /full/file", {"mount": "/full"}, "/full is not an empty directory"),
    ],
)
def test_a_refusal_leaves_the_drives_byte_for_byte_as_they_were(guest, volumes, fault, changes, words):
    guest.shell(fault)
    before = written(guest)
    run = volumes({**DATA, **changes})
    assert (run.status, words in run.said) == (2, True), run.output
    assert written(guest) == before


def test_check_mode_prints_the_plan_with_serials_and_writes_nothing(guest, volumes):
    before = written(guest)
    run = volumes({**DATA, "raid": 5, "swap": "64MiB"}, options=["--check", "--diff"])
    assert "build data: RAID 5, xfs at /data, on /dev/nvme0n1 (QEMU NVMe Ctrl, serial LAB000" in run.said, run.output
    assert "RAID 5 reads before it writes" in run.said
    assert (run.status, written(guest)) == (0, before)


def test_an_approval_wipes_that_disk_and_lapses_when_a_partition_changes(guest, volumes):
    guest.shell("echo 500M,100M | sfdisk -q /dev/nvme1n1; udevadm settle")
    stale = tokens(volumes(DATA))
    guest.shell("mkfs.ext4 -q /dev/nvme1n1p1; sync")
    refused = volumes(DATA, wipe=stale)
    assert refused.status == 2
    assert volumes(DATA, wipe=tokens(refused)).status == 0
    assert guest.shell("findmnt -no FSTYPE /data; ls /dev/nvme1n1*").split() == ["xfs", "/dev/nvme1n1"]


def test_an_idle_array_is_stopped_only_if_all_its_members_are_approved(guest, volumes):
    guest.shell("mdadm -q --create /dev/md9 --run --level=0 -n2 /dev/nvme[01]n1; udevadm settle")
    both = tokens(volumes(DATA))
    assert (len(both), volumes(DATA, wipe=both[:1]).status) == (2, 2)
    assert volumes(DATA, wipe=both).status == 0


def test_an_array_is_adopted_after_a_reinstall_and_its_bare_folder_takes_no_files(guest, volumes):
    assert "can be used while its array syncs: resync" in volumes(DATA).said
    guest.shell(f"rm -f /root/sums; {FILL.format('/data')}; umount /data; mdadm --stop --scan")
    guest.shell("sed -i /gpunode/d /etc/fstab; sed -i /ARRAY/d /etc/mdadm/mdadm.conf")
    assert guest.shell("touch /data/file 2>/dev/null || echo refused") == "refused\n"
    assert "the existing volume has raid 10 (declared: 0)" in volumes({**DATA, "raid": 0}).said
    assert volumes(DATA).status == 0
    assert guest.shell(f"{INTACT}; grep -c ^ARRAY /etc/mdadm/mdadm.conf") == "1\n"
    assert guest.shell("systemctl is-active fstrim.timer mdcheck_start.timer").split() == ["active", "active"]


def test_a_member_that_failed_goes_back_in_only_with_approval(guest, volumes):
    mirror = pair("one", 0, raid=1)
    assert volumes(mirror).status == 0
    finish_resync(guest)
    guest.shell("mdadm /dev/md/one --fail /dev/disk/by-id/nvme-*_LAB0001")
    reported = volumes(mirror)
    assert (reported.changed, "the array is missing 1 disk" in reported.said) == ({"guest": 0}, True), reported.output
    assert volumes(mirror, wipe=tokens(reported)).changed == {"guest": 1}
    finish_resync(guest)
    assert guest.findings("storage.raid") == {}


def finish_resync(guest):
    guest.shell("for md in /sys/block/md*/md; do echo 2000000 | tee $md/sync_speed_min >$md/sync_speed_max; done")
    guest.shell("mdadm --wait /dev/md[0-9]* || true")


def test_a_run_that_is_killed_after_any_step_is_finished_by_the_next(guest):
    guest.shell("cat >/root/interrupt.py", input=Path(__file__).with_name("interrupt.py").read_bytes())
    volume = pair("one", 0, raid=1, owner="nobody", swap="16MiB")

    def build(killed_at=0):
        spec = json.dumps({"volumes": [volume]}).encode()
        return json.loads(guest.shell(f"python3 /root/interrupt.py {killed_at}", input=spec))

    for step in itertools.count(2):
        guest.blank_all()
        try:
            build(step)
            break
        except LabError as killed:
            assert "Traceback" not in str(killed)
        array = guest.shell("mdadm --detail --scan")
        build()
        state = "stat -c %U /one; swapon --show=NAME --noheadings; grep -c gpunode /etc/fstab; grep -c ^ARRAY /etc/mdadm/mdadm.conf"
        assert guest.shell(state).split() == ["nobody", "/one/.swap/file", "2", "1"], step
        assert array in ("", guest.shell("mdadm --detail --scan")), "an array that was made is not made again"
    assert (step > 15, build()) == (True, [])
    guest.shell("swapoff --all; umount /one; printf '\\1' | dd of=/dev/md/one bs=1 seek=126 conv=fsync status=none")
    assert any(change.startswith("mkfs.xfs") for change in build()), "an XFS that mkfs did not finish is made again"


def converge(guest, *volumes):
    """The installed engine alone, which is much quicker here than the role. Returns its output, errors too."""
    program = shlex.quote(Path(__file__).with_name("interrupt.py").read_text())
    return guest.shell(f"python3 -c {program} 0 2>&1 || true", input=json.dumps({"volumes": volumes}).encode())


def single(name, number, **keys):
    return {"name": name, "disks": {"serial": f"LAB000{number}"}, "mount": f"/{name}", "filesystem": "ext4", **keys}


def by_serial(number):
    return f"$(readlink -f /dev/disk/by-id/nvme-*_LAB000{number} | head -1)"


def test_neither_a_clone_nor_a_strangers_label_is_taken_for_the_volume(guest):
    guest.blank_all()
    guest.shell(f"mkfs.ext4 -q -L one {by_serial(0)}")
    assert "nothing shows that it is this volume" in converge(guest, single("one", 0, owner="nobody"))
    assert "mkfs.xfs" in converge(guest, single("two", 1, filesystem="xfs"))
    guest.shell(f"umount /two; dd if={by_serial(1)} of={by_serial(2)} bs=1M count=8 conv=fsync status=none")
    assert "has a filesystem with the same UUID" in converge(guest, single("two", 2, filesystem="xfs"))
    guest.shell(f"blkdiscard --force {by_serial(2)} 2>&1; sed -i /gpunode/d /etc/fstab; udevadm trigger --settle")
    converge(guest, single("two", 1, filesystem="xfs"))
    assert guest.shell("findmnt -no LABEL /two") == "two\n", "its own is adopted, as after a reinstall"


def test_two_runs_at_once_take_turns(guest):
    guest.blank_all()
    with ThreadPoolExecutor() as pool:
        said = list(pool.map(lambda volume: converge(guest, volume), [single("one", 0), single("two", 0)]))
    assert sorted("mkfs.ext4 -q" in each for each in said) == [False, True], said
    assert guest.shell("grep -c gpunode /etc/fstab") == "1\n"


def test_the_resync_limit_is_raised_and_comes_back_with_the_array(guest):
    guest.blank_all()
    limit = "udevadm settle; cat /sys/block/md*/md/sync_speed_max"
    guest.shell("echo 200000 >/proc/sys/dev/raid/speed_limit_max")  # the kernel's own, which the lab lowers
    converge(guest, DATA)
    assert guest.shell(limit) == "2000000 (local)\n"
    assert (
        guest.shell(f"umount /data; mdadm -q --stop --scan; mdadm -q --assemble --scan; {limit}") == "2000000 (local)\n"
    )
    guest.shell("echo 2000 >/proc/sys/dev/raid/speed_limit_max")
    converge(guest, DATA)
    assert guest.shell(limit) == "2000 (system)\n"


def test_an_ephemeral_volume_gets_its_owner_while_the_directory_is_down(guest, volumes):
    guest.shell("useradd --uid 4321 fromldap")
    assert volumes(single("one", 0, owner="fromldap", ephemeral=True)).status == 0
    blank = f"umount /one; blkdiscard --force {by_serial(0)} 2>/dev/null"
    restore = "gpunode restore-volumes >/dev/null 2>&1; stat -c %u /one"
    assert guest.shell(f"userdel fromldap; {blank}; {restore}") == "4321\n"
    as_stored_before = "sed -i s/4321/fromldap/ /etc/gpunode/spec.json"
    assert guest.shell(f"{as_stored_before}; {blank}; {restore}; findmnt -no LABEL /one") == "0\none\n"


def test_an_ephemeral_volume_that_is_no_longer_declared_is_left_to_fstab(guest, volumes):
    assert volumes(single("one", 0, ephemeral=True)).status == 0
    guest.shell("echo kept >/one/file")
    retired = volumes()
    assert "fstab now mounts /one" in retired.said, retired.output
    assert guest.shell("umount /one; mount --all; cat /one/file") == "kept\n"
    assert "gpunode-volumes" not in guest.shell("ls -R /etc/systemd/system; cat /etc/gpunode/spec.json")
    assert "ephemeral" not in guest.shell("cat /etc/gpunode/spec.json")


def test_smart_is_read_from_the_drives_themselves(guest):
    assert guest.findings("storage.nvme_health") == {}
    guest.monitor("qom-set", path="/machine/peripheral/nvme2", property="smart_critical_warning", value=4)
    (finding,) = guest.findings("storage.nvme_health").values()
    guest.monitor("qom-set", path="/machine/peripheral/nvme2", property="smart_critical_warning", value=0)
    assert (finding["status"], finding["message"]) == ("fail", "the drive's reliability is degraded")
    drives = guest.facts()["nvme_health"]
    assert {(drive["celsius"], drive["limit_celsius"]) for drive in drives} == {(50, 70)}, "QEMU's fixed values"


def test_a_spare_takes_over(guest, volumes):
    assert volumes({**DATA, "disks": {"transport": "nvme", "count": 4}, "raid": 10, "spares": 1}).status == 0
    assert re.search(r"\(S\).*\[3/3\]", guest.shell("cat /proc/mdstat"), re.DOTALL)
    finish_resync(guest)
    guest.shell("mdadm /dev/md/data --fail /dev/nvme0n1; sleep 2")
    finish_resync(guest)
    assert [finding["status"] for finding in guest.findings("storage.raid").values()] == ["warn"]


def test_a_pulled_member_is_reported_replaced_and_rebuilt(guest, volumes):
    assert volumes(DATA).status == 0
    guest.shell(f"rm -f /root/sums; {FILL.format('/data')}")
    finish_resync(guest)
    guest.unplug(1)
    (finding,) = guest.findings("storage.raid").values()
    assert (finding["status"], finding["message"]) == ("fail", "the array is missing 1 of its 4 members")
    assert volumes(DATA).changed == {"guest": 0}
    guest.new_drive(4)
    with guest.drive(4).open("r+b") as used:
        used.write(b"someone's data")
    guest.plug(4, bay=1)
    refused = volumes(DATA)
    assert (refused.changed, [token[:7] for token in tokens(refused)]) == ({"guest": 0}, ["LAB0004"]), refused.output
    assert volumes(DATA, wipe=tokens(refused)).status == 0
    finish_resync(guest)
    wait_for("the rebuild", lambda: guest.findings("storage.raid") == {}, 60)
    # Its mirror goes too, so half of the data can only come from the new drive.
    guest.unplug(0)
    guest.shell(INTACT)


@pytest.mark.parametrize(
    ("make", "stop"),
    [
        ("mkfs.xfs -fq", "xfs_io -x -c shutdown /mnt"),
        (
            "mkfs.ext4 -Fq -e remount-ro",
            "echo test >/sys/fs/ext4/$(findmnt -no SOURCE /mnt | cut -c6-)/trigger_fs_error",
        ),
    ],
)
def test_the_kernel_log_shows_a_stopped_filesystem_until_it_is_mounted_again(guest, make, stop):
    guest.blank_all()
    drive = guest.shell("ls /dev/nvme?n1").split()[0]

    def status():
        """Of this drive alone: the spec may still declare an earlier test's volume."""
        findings = guest.findings("storage.mounted")
        assert [finding for finding in findings.values() if finding["status"] == "unknown"] == []
        return findings.get(("storage.mounted", drive.removeprefix("/dev/")), {}).get("status")

    guest.shell(f"{make} {drive}; mount {drive} /mnt; {stop}")
    assert status() == "fail", guest.shell("dmesg | tail")
    guest.shell(f"umount /mnt; mount {drive} /mnt")
    assert status() in (None, "warn"), "ext4's error still warns"
    guest.shell("umount /mnt")
