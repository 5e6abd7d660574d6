"""A volume's swap file."""

from __future__ import annotations

import posixpath

from ..errors import Refusal
from ..host.changes import Changes
from ..plans.boot_files import with_swap
from ..probes.storage import swaps
from ..spec.model import Volume
from ..values import format_size, integer
from .mounting import FSTAB

SECONDS = 600.0


def converge(changes: Changes, volume: Volume, size: int) -> None:
    host, path = changes.host, volume.swap_file
    folder = posixpath.dirname(path)
    if not (host.exists(folder) or host.link(folder)):
        changes.run(["mkdir", "--mode=0700", folder])
    elif host.run("stat", "--format=%F %u %a", folder).out.split() not in (
        ["directory", "0", mode] for mode in ("700", "2700")
    ):
        raise Refusal(f"{folder} is not a folder that only root can open, so it can't hold swap: move it away")
    if not host.exists(path):
        # It gets its name only when it is whole.
        changes.run(["install", "--mode=0600", "/dev/null", f"{path}.new"])
        _allocate(changes, f"{path}.new", size)
        changes.run(["mv", "--no-target-directory", f"{path}.new", path])
    elif (found := integer(host.run("stat", "--format=%s", path).out.strip())) != size:
        changes.warn(
            f"{path} has {format_size(found or 0)}, not {format_size(size)}. For a new one, swapoff it, "
            f"`chattr -i {folder}`, delete it, and run this again"
        )
    # Or the volume's owner could move the folder aside, and have memory swapped into a file of their own.
    if "i" not in host.run("lsattr", "-d", folder).out.partition(" ")[0]:
        changes.run(["chattr", "+i", folder])
    changes.write(FSTAB, with_swap(changes.contents(FSTAB), volume))
    if path not in swaps(host):
        changes.run(["swapon", path], SECONDS)


def _allocate(changes: Changes, path: str, size: int) -> None:
    if not (ran := changes.attempt(["fallocate", f"--length={size}", path], SECONDS)).ok:
        changes.remove(path)
        raise Refusal(f"there is no room for {format_size(size)} of swap: {ran.complaint}")
    changes.run(["mkswap", path], SECONDS)
