"""Decides which checkpoints are finished, and in which order they are copied away."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from ..errors import ChangeError
from ..host.files import NANO, File, is_being_written, look_at, walk
from ..records import NamedTuple
from ..spec.model import Checkpoints
from ..values import GIB, MIB, counted, format_size, is_within
from .far_end import Folder, Remote

BATCH_FILES, BATCH_BYTES = 1000, 8 * GIB
OF_THE_VOLUME = ("lost+found", ".swap", ".fscache")  # root's, where the source is a whole volume
LARGER_THAN_A_LOG = 64 * MIB


class Synced(NamedTuple):
    summary: str
    waiting: tuple[str, ...]  # large files that were passed over


def sync(job: Checkpoints, log: Callable[[str], object]) -> Synced:
    """One file's trouble does not stop the others, and is raised at the end."""
    os.makedirs(job.source, exist_ok=True)
    problems: list[object] = []
    far_end = (Remote if job.is_remote else Folder)(job, problems)
    found = walk(job.source, lambda name: name in OF_THE_VOLUME or _matches(name, job.exclude), problems.append)
    wanted = sorted(filter(far_end.may_lack, found), key=lambda file: file.changed_ns)

    def is_finished(file: File) -> bool:
        return _is_finished(job, file, problems)

    def send(files: Sequence[File]) -> Iterator[File]:
        for batch in _batches(files):
            if finished := list(filter(is_finished, batch)):
                log(f"copying {counted(len(finished), 'file')}, {format_size(sum(file.size for file in finished))}")
                yield from far_end.receive(finished, is_finished)

    markers = {file for file in wanted if _matches(file.name, job.markers)}
    copied = set(send([file for file in wanted if file not in markers]))
    left = [file for file in wanted if file not in copied and file not in markers]
    copied.update(send([file for file in wanted if file in markers and not any(_precedes(it, file) for it in left)]))
    if problems:
        raise ChangeError(f"{problems[0]}" + f" (and {len(problems) - 1} more)" * (len(problems) > 1))
    done = f"{counted(len(copied), 'file')} {'up to date' if job.is_remote else 'copied'}"
    return Synced(
        f"{done}, {format_size(sum(file.size for file in copied))}; {len(wanted) - len(copied)} not finished yet",
        tuple(file.name for file in left if file.size > LARGER_THAN_A_LOG),
    )


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(spelling, glob) for glob in globs for spelling in (name, os.path.basename(name)))


def _precedes(file: File, marker: File) -> bool:
    """Whether the marker may vouch for the file."""
    return file.changed_ns <= marker.changed_ns and is_within(f"/{file.name}", f"/{os.path.dirname(marker.name)}")


def _batches(files: Sequence[File]) -> Iterator[list[File]]:
    """Small enough that each file is judged shortly before it is read, and that an interruption loses little."""
    batch: list[File] = []
    for file in files:
        if batch and (len(batch) == BATCH_FILES or sum(each.size for each in batch) + file.size > BATCH_BYTES):
            yield batch
            batch = []
        batch.append(file)
    yield batch


def _is_finished(job: Checkpoints, file: File, problems: list[object]) -> bool:
    if time.time() - file.changed_ns / NANO < job.settled or look_at(job.source, file.name) != file:
        return False
    try:
        return file.is_link or not is_being_written(f"{job.source}/{file.name}")
    except OSError as error:
        problems.append(error)
        return False
