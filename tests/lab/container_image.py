"""The containers' image: Debian 12 with systemd, built here, because the lab relies on no image registry."""

from __future__ import annotations

from pathlib import Path

from .workspace import SLIM, built, run, say

INSTALLED = "systemd,systemd-sysv,dbus,python3,openssh-server,sudo,procps"
# Not installed, but on offer from a folder in the image, as a distribution's mirror would have them.
OFFERED = "rdma-core ibverbs-providers ibverbs-utils iproute2 infiniband-diags mdadm xfsprogs e2fsprogs"
HOOKS = (
    f'chroot "$1" apt-get install --yes --download-only --no-install-recommends {OFFERED}',
    'mkdir "$1/srv/debian" && mv "$1"/var/cache/apt/archives/*.deb "$1/srv/debian"',
    'cd "$1/srv/debian" && apt-ftparchive packages . > Packages',
    'echo "deb [trusted=yes] file:/srv/debian ./" > "$1/etc/apt/sources.list"',
    # Nothing in a container may act on the real machine's devices.
    'chroot "$1" systemctl mask systemd-udevd.service systemd-udev-trigger.service systemd-modules-load.service',
)


def archive() -> Path:
    return built("container", _build, Path(__file__)) / "root.tar"


def _build(folder):
    say("Building the container image (about 90 s, once)")
    hooks = [f"--customize-hook={hook}" for hook in HOOKS]
    run("mmdebstrap", "--variant=apt", f"--include={INSTALLED}", *SLIM, *hooks, "bookworm", folder / "root.tar")
