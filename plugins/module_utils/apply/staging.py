"""Preloads a dataset. Its folder appears when it is whole, and a copy that was cut off goes on where it stopped."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Callable

from ..errors import ChangeError, Refusal
from ..host import process
from ..host.base import Ran
from ..spec.model import Dataset
from ..values import counted, format_size, integer
from .far_end import RSYNC_OPTIONS

# --update: a file that is newer here stays. Nothing is ever deleted.
# A link that leads out of the dataset, as in a model hub's cache, arrives as the file that it names.
RSYNC = ("rsync", "--recursive", *RSYNC_OPTIONS, "--owner", "--group", "--update", "--copy-unsafe-links")
SECONDS = 30 * 86400.0
PROGRESS_SECONDS = 30.0
KEPT_FREE = 0.05  # of the volume, for checkpoints
VANISHED = 24  # rsync's status when a file went away under it


def stage(job: Dataset, log: Callable[[str], object]) -> str:
    if not os.path.isdir(job.source):
        raise Refusal(f"{job.source} is not a folder that this user can read")
    parent, name = os.path.split(job.destination)
    # A volume's own top folder is there from the start, and its parent is another filesystem.
    is_top = os.path.ismount(job.destination)
    work = f"{job.destination}/.gpunode-staging" if is_top else f"{parent}/.{name}.staging"
    is_there = is_top or (os.path.exists(job.destination) and os.listdir(job.destination))
    target = job.destination if is_there else f"{work}/dataset"
    shutil.rmtree(f"{work}/files", ignore_errors=True)  # what a killed rsync was writing
    os.makedirs(f"{work}/files")
    ends = (f"{job.source}/", f"{target}/")
    files, size = _still_to_copy(ends)
    _require_room(work, files, size)
    log(f"copying {counted(files, 'file')}, {format_size(size)}, from {job.source} to {job.destination}")
    argv = [*RSYNC, f"--temp-dir={work}/files", "--info=progress2", "--no-human-readable", *ends]
    _require_success(process.run(argv, SECONDS, watch=_progress(size, log)))
    if target != job.destination:
        os.sync()  # or a power cut could leave the name with empty files under it
        os.rename(target, job.destination)
    shutil.rmtree(work)
    return f"{job.destination} is whole; {counted(files, 'file')} copied, {format_size(size)}"


def _still_to_copy(ends: tuple[str, str]) -> tuple[int, int]:
    ran = _require_success(process.run([*RSYNC, "--dry-run", "--stats", "--no-human-readable", *ends], SECONDS))
    figures = [
        re.search(rf"(?m)^{title}: ([\d,]+)", ran.out)
        for title in ("Number of regular files transferred", "Total transferred file size")
    ]
    files, size = (integer(figure[1].replace(",", "")) if figure else None for figure in figures)
    if files is None or size is None:
        raise ChangeError("rsync did not say how much there is to copy: it must be release 3.1 or later")
    return files, size


def _require_room(folder: str, files: int, size: int) -> None:
    volume = os.statvfs(folder)
    room = max(0, int((volume.f_bavail - KEPT_FREE * volume.f_blocks) * volume.f_frsize))
    needed = size + files * volume.f_frsize  # each file's last block is part empty
    if needed > room:
        raise Refusal(
            f"it needs {format_size(needed)}, and there is {format_size(room)} with {KEPT_FREE:.0%} kept free"
        )
    if volume.f_files and files > volume.f_favail:
        raise Refusal(f"it needs {files} inodes, and the volume has {volume.f_favail} left")


def _progress(size: int, log: Callable[[str], object]) -> Callable[[bytes], None]:
    said = time.monotonic()

    def watch(output: bytes) -> None:
        nonlocal said
        figures = re.findall(rb"\r *([\d,]+) +\d+% +(\S+/s)", output)
        if figures and time.monotonic() - said >= PROGRESS_SECONDS:
            said, done = time.monotonic(), int(figures[-1][0].replace(b",", b""))
            log(f"{format_size(done)} of {format_size(size)} ({done / max(size, 1):.0%}), {figures[-1][1].decode()}")

    return watch


def _require_success(ran: Ran) -> Ran:
    if ran.status not in (0, VANISHED):
        raise ChangeError(f"rsync failed: {ran.complaint}")
    return ran
