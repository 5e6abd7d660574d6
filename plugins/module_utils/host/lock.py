"""One at a time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

from ..errors import Refusal


@contextlib.contextmanager
def locked(path: str, seconds: float, holder: str) -> Iterator[None]:
    """The file is root's alone, or any user could hold it. The kernel frees it when its holder dies."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    handle, deadline = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), time.monotonic() + seconds
    try:
        while not _took(handle):
            if time.monotonic() > deadline:
                raise Refusal(f"{holder} is still running")
            time.sleep(0.01)
        yield
    finally:
        os.close(handle)


def _took(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
