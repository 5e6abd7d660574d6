"""Copies finished checkpoints away. Nothing at the far end is deleted, and no torn file gets its final name."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from ..errors import ChangeError
from ..host import process
from ..host.files import File, is_being_written, look_at, walk
from ..spec.model import Checkpoints
from ..values import GIB, counted, format_size

BATCH_FILES, BATCH_BYTES = 1000, 8 * GIB
SECONDS = 86400.0
NANO = 10**9
OF_THE_VOLUME = ("lost+found", ".swap", ".fscache")  # root's, where the source is a whole volume


def sync(job: Checkpoints, log: Callable[[str], object]) -> str:
    os.makedirs(job.source, exist_ok=True)
    problems: list[object] = []
    found = walk(job.source, lambda name: _is_excluded(job, name), problems.append)
    # Oldest first: the file that marks a checkpoint as complete is written last, and so arrives last.
    wanted = sorted((file for file in found if _is_wanted(job, file)), key=lambda file: file.changed_ns)
    copied: list[File] = []
    for batch in _batches(wanted):
        if finished := [file for file in batch if _is_finished(job, file, problems)]:
            log(f"copying {counted(len(finished), 'file')}, {format_size(sum(file.size for file in finished))}")
            copied += (_upload if job.is_remote else _deliver)(job, finished, problems)
    if problems:
        raise ChangeError(f"{problems[0]}" + f" (and {len(problems) - 1} more)" * (len(problems) > 1))
    done = f"{counted(len(copied), 'file')} {'up to date' if job.is_remote else 'copied'}"
    return f"{done}, {format_size(sum(file.size for file in copied))}; {len(wanted) - len(copied)} still being written"


def _is_excluded(job: Checkpoints, name: str) -> bool:
    spellings = (name, os.path.basename(name))
    return name in OF_THE_VOLUME or any(fnmatchcase(each, glob) for glob in job.exclude for each in spellings)


def _is_wanted(job: Checkpoints, file: File) -> bool:
    """An object store has no links, and rclone itself finds what it already has."""
    return not file.is_link if job.is_remote else not _is_copy(job, job.destination, file)


def _is_copy(job: Checkpoints, folder: str, file: File) -> bool:
    copy = look_at(folder, file.name)
    if copy and copy.is_link and file.is_link:
        return os.readlink(f"{folder}/{file.name}") == os.readlink(f"{job.source}/{file.name}")
    # Some servers keep only whole seconds.
    return copy is not None and (copy.size, copy.modified_ns // NANO) == (file.size, file.modified_ns // NANO)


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


def _deliver(job: Checkpoints, files: list[File], problems: list[object]) -> list[File]:
    """Into a folder of this host's own first. A file that changed while it was read goes no further."""
    incoming = f"{job.destination}/.gpunode-incoming-{os.uname().nodename}-{job.name}"
    shutil.rmtree(incoming, ignore_errors=True)
    os.makedirs(incoming, mode=0o700)
    options = ["--links", "--perms", "--times", "--chmod=Du+rwx", "--timeout=1800", "--ignore-missing-args", "--from0"]
    options += [f"--bwlimit={(job.bandwidth or 0) // 1024}", f"{job.source}/", f"{incoming}/"]
    # A name that starts with # or ; would be read as a comment.
    _run("rsync", options, "--files-from", "\0".join(f"./{file.name}" for file in files), problems)
    whole = [file for file in files if _is_finished(job, file, problems) and _is_copy(job, incoming, file)]
    for file in whole:
        _publish(job, incoming, file)
    shutil.rmtree(incoming)
    return whole


def _publish(job: Checkpoints, incoming: str, file: File) -> None:
    *folders, _ = file.name.split("/")
    for depth in range(1, len(folders) + 1):
        inner = "/".join(folders[:depth])
        os.makedirs(f"{job.destination}/{inner}", os.stat(f"{incoming}/{inner}").st_mode & 0o777, exist_ok=True)
    if not file.is_link:
        with open(f"{incoming}/{file.name}", "rb") as copy:
            os.fsync(copy.fileno())
    os.replace(f"{incoming}/{file.name}", f"{job.destination}/{file.name}")


def _upload(job: Checkpoints, files: list[File], problems: list[object]) -> list[File]:
    """An object appears only when it is whole, and rclone gives up on a file that changes while it is read."""
    problems += [f"rclone can't be given the name {file.name!r}" for file in files if "\n" in file.name]
    options = ["copy", "--no-traverse", "--retries=1", *[f"--config={job.rclone_config}"] * bool(job.rclone_config)]
    options += [*[f"--bwlimit={job.bandwidth}b"] * bool(job.bandwidth), job.source, job.destination]
    names = "".join(f"{file.name}\n" for file in files if "\n" not in file.name)
    _run("rclone", options, "--files-from-raw", names, problems)
    return files


def _run(tool: str, options: list[str], list_flag: str, names: str, problems: list[object]) -> None:
    with tempfile.NamedTemporaryFile(prefix="gpunode-") as listing:
        listing.write(os.fsencode(names))
        listing.flush()
        ran = process.run([tool, f"{list_flag}={listing.name}", *options], SECONDS)
    if not ran.ok:
        problems.append(f"{tool} failed: {ran.complaint}")
