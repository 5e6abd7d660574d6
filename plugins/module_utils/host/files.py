"""Files that a program may still be writing."""

from __future__ import annotations

import fcntl
import os
import signal
import stat
from collections.abc import Callable, Iterator

from ..records import NamedTuple

NANO = 10**9


class File(NamedTuple):
    """Two that are equal have the same contents: no write leaves the change time as it was."""

    name: str  # relative to the folder that is walked
    size: int
    modified_ns: int
    changed_ns: int
    inode: int
    is_link: bool


def look_at(folder: str, name: str) -> File | None:
    """None for what is gone, or is neither a file nor a link."""
    try:
        found = os.lstat(os.path.join(folder, name))
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_link = stat.S_ISLNK(found.st_mode)
    is_either = is_link or stat.S_ISREG(found.st_mode)
    return File(name, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino, is_link) if is_either else None


def walk(folder: str, leave_out: Callable[[str], bool], on_error: Callable[[OSError], object]) -> Iterator[File]:
    """It follows no link, and enters no other filesystem."""
    pending, device = [""], os.stat(folder).st_dev
    while pending:
        inner = pending.pop()
        try:
            for entry in list(os.scandir(os.path.join(folder, inner))):
                name = os.path.join(inner, entry.name)
                if leave_out(name):
                    continue
                if file := look_at(folder, name):
                    yield file
                elif entry.is_dir(follow_symlinks=False) and entry.stat(follow_symlinks=False).st_dev == device:
                    pending.append(name)
        except FileNotFoundError:
            continue  # a trainer deletes its old checkpoints
        except OSError as error:
            on_error(error)


def is_being_written(path: str) -> bool:
    """The kernel refuses a read lease while anyone, in any container, has the file open or mapped for writing."""
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # sent if a writer comes in the moment that the lease is held
    try:
        handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            fcntl.fcntl(handle, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        finally:
            os.close(handle)
    except (BlockingIOError, FileNotFoundError):
        return True
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    return False
