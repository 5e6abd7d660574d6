"""The containers' images: Debian 12 with systemd, built here, because the lab relies on no image registry."""

from __future__ import annotations

from pathlib import Path

from .workspace import SLIM, built, run, say

BASE = "systemd systemd-sysv dbus python3 openssh-server sudo procps"
STORAGE_AND_RDMA = (
    "rdma-core ibverbs-providers ibverbs-utils iproute2 ethtool infiniband-diags mdadm xfsprogs e2fsprogs"
)
DEBIANS_DRIVER = "nvidia-kernel-dkms nvidia-smi libcuda1 nvidia-persistenced linux-headers-amd64"
# What each has installed, and what it has on offer from a folder, as a distribution's mirror would.
IMAGES = {
    "base": (BASE, STORAGE_AND_RDMA),
    "cluster": (f"{BASE} dnf rpm iproute2 slurmctld slurmd slurm-client munge", "htop fio stress-ng"),
    "driver": (f"{BASE} linux-image-amd64 tiny-initramfs", DEBIANS_DRIVER),
}


def archive(kind="base") -> Path:
    return built(f"container-{kind}", lambda folder: _build(folder, kind), Path(__file__)) / "root.tar"


def _build(folder, kind):
    say(f"Building the {kind} container image (a minute or two, once)")
    installed, offered = IMAGES[kind]
    hooks = (
        f'chroot "$1" apt-get install --yes --download-only --no-install-recommends {offered}',
        'mkdir "$1/srv/debian" && mv "$1"/var/cache/apt/archives/*.deb "$1/srv/debian"',
        'cd "$1/srv/debian" && apt-ftparchive packages . > Packages',
        'echo "deb [trusted=yes] file:/srv/debian ./" > "$1/etc/apt/sources.list"',
        # Nothing in a container may act on the real machine's devices.
        'chroot "$1" systemctl mask systemd-udevd.service systemd-udev-trigger.service systemd-modules-load.service',
    )
    components = "main contrib non-free non-free-firmware" if kind == "driver" else "main"
    options = [
        f"--include={installed}",
        f"--components={components}",
        *SLIM,
        *(f"--customize-hook={hook}" for hook in hooks),
    ]
    run("mmdebstrap", "--variant=apt", *options, "bookworm", folder / "root.tar")
