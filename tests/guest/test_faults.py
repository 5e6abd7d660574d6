"""Refusals, adoption, interruption and a reboot, on the guest's real kernel, mdadm and drives."""

import json
import re

import pytest

from lab.guest import Guest
from support.playbooks import play

GUEST = Guest("faults")
DATA = {"name": "data", "disks": {"model": "QEMU NVMe*", "count": 4}, "mount": "/data"}
BLANK_ALL = """
    swapoff --all; for path in /data /one /two /mnt; do umount $path 2>/dev/null || true; done; mdadm --stop --scan
    for disk in /dev/nvme?n1; do blkdiscard --force $disk; blockdev --rereadpt $disk; done 2>/dev/null
    sed -i /gpunode/d /etc/fstab; sed -i /ARRAY/d /etc/mdadm/mdadm.conf; udevadm settle
"""
ENDS = "for disk in /dev/nvme?n1; do head -c 2M $disk; dd if=$disk bs=1M skip=2046 status=none; done | md5sum"


@pytest.fixture(scope="module", autouse=True)
def booted():
    GUEST.create()
    # A rebuild takes over a minute here, and the vm scenario boots one.
    GUEST.shell("mv /boot/initrd.img-* /root")
    yield
    GUEST.remove()


@pytest.fixture
def volumes(tmp_path):
    """Starts from blank drives, and runs the role."""
    GUEST.shell(BLANK_ALL)
    task = {"import_role": {"name": "gpunode.toolkit.local_storage"}}
    (tmp_path / "storage.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    return lambda *declared, wipe=(): play(
        tmp_path / "storage.yml", GUEST.inventory, local_storage_volumes=declared, local_storage_wipe=wipe
    )


def said(run):
    return " ".join(run.output.split())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("mkfs.ext4 -q /dev/nvme2n1", "holds a signature of ext4"),
        ("echo 'label: gpt' | sfdisk -q /dev/nvme1n1", "holds a gpt partition table"),
        ("echo raw | dd of=/dev/nvme3n1 bs=1M seek=2047 conv=fsync status=none", "holds unrecognised data at its end"),
        ("mkswap -q /dev/nvme0n1; swapon /dev/nvme0n1", "3 disks matched, not 4"),
        (
            "mkfs.ext4 -q -E lazy_itable_init=0 /dev/nvme0n1; mount -o ro /dev/nvme0n1 /mnt",
            "nvme0n1 is mounted at /mnt",
        ),
    ],
)
def test_a_refusal_leaves_the_drives_as_they_were(volumes, fault, words):
    before = GUEST.shell(f"{fault}; {ENDS}")
    run = volumes(DATA)
    assert (run.status, words in said(run)) == (2, True), run.output
    assert GUEST.shell(ENDS) == before


def test_the_system_disk_is_never_used(volumes):
    assert "holds the running system" in said(volumes({**DATA, "disks": ["/dev/vda"]}))


def test_an_approval_wipes_that_disk_and_lapses_when_it_changes(volumes):
    def token(run):
        return re.search(r"local_storage_wipe: (LAB\d+:\w+)", said(run))[1]

    GUEST.shell("echo ,100M | sfdisk -q /dev/nvme1n1")
    stale = token(volumes(DATA))
    GUEST.shell("mkfs.ext4 -q /dev/nvme1n1p1; sync")
    assert volumes(DATA, wipe=[token(volumes(DATA, wipe=[stale]))]).status == 0
    assert GUEST.shell("findmnt --noheadings --output FSTYPE /data; ls /dev/nvme1n1*").split() == [
        "xfs",
        "/dev/nvme1n1",
    ]


def test_an_array_is_adopted_after_a_reinstall_and_its_bare_folder_takes_no_files(volumes):
    assert volumes(DATA).status == 0
    GUEST.shell(
        "echo kept >/data/file; umount /data; mdadm --stop --scan; sed -i /gpunode/d /etc/fstab; sed -i /ARRAY/d /etc/mdadm/mdadm.conf"
    )
    assert GUEST.shell("touch /data/file 2>/dev/null || echo refused") == "refused\n"
    assert "it exists with raid 10 (declared: 0)" in said(volumes({**DATA, "raid": 0}))
    assert volumes(DATA).status == 0
    assert GUEST.shell("cat /data/file; grep -c ^ARRAY /etc/mdadm/mdadm.conf") == "kept\n1\n"
    GUEST.shell("mdadm /dev/md/data --fail /dev/nvme0n1")
    assert volumes(DATA).changed == {"guest": 0}, "a degraded array is reported by the checks, and left alone"


def test_a_run_that_died_after_making_the_array_is_finished_by_the_next(volumes):
    GUEST.shell("printf '#!/bin/sh\\nkill -KILL $PPID' >/usr/local/sbin/mkfs.xfs; chmod +x /usr/local/sbin/mkfs.xfs")
    assert volumes(DATA).status != 0
    array = GUEST.shell("rm /usr/local/sbin/mkfs.xfs; mdadm --detail --brief /dev/md/data")
    assert volumes(DATA).status == 0
    assert GUEST.shell("mountpoint -q /data; mdadm --detail --brief /dev/md/data") == array


def test_a_second_volume_is_added_beside_the_first(volumes):
    one = {
        "name": "one",
        "disks": {"transport": "nvme", "serial": ["LAB0000", "LAB0001"]},
        "raid": 1,
        "filesystem": "ext4",
        "mount": "/one",
    }
    two = {
        "name": "two",
        "disks": {"transport": "nvme", "count": 2},
        "raid": 0,
        "mount": "/two",
        "owner": "nobody",
        "mode": "2775",
    }
    assert volumes(one).status == 0
    assert volumes(one, two).changed == {"guest": 1}
    assert volumes(two, one).changed == {"guest": 0}
    assert GUEST.shell("stat --format '%U %a' /two; findmnt --noheadings --output FSTYPE /one").split() == [
        "nobody",
        "2775",
        "ext4",
    ]


def test_nouveau_means_a_reboot_which_is_made_only_with_consent():
    GUEST.shell(f"{BLANK_ALL} mv /root/initrd.img-* /boot; insmod /usr/lib/lab/nouveau.ko")
    waiting = play("site.yml", GUEST.inventory)
    assert (waiting.status, waiting.states) == (0, {"guest": "REBOOT PENDING"}), waiting.output
    rebooted = play("site.yml", GUEST.inventory, gpunode_allow_reboot=True)
    assert (rebooted.status, rebooted.states) == (0, {"guest": "READY"}), rebooted.output
