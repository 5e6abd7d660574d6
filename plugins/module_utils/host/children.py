"""Tools that run for long, beside each other, and that must not outlive their caller."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Mapping, Sequence

from . import process

GRACE_SECONDS = 5.0


class Child:
    def __init__(self, argv: Sequence[str], log: str, env: Mapping[str, str]) -> None:
        """`argv` starts with the tool's path. Its output is appended to `log`."""
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        try:
            self.pid = process.spawn(argv[0], argv, env, output, output)
        finally:
            os.close(output)

    @property
    def status(self) -> int | None:
        """None while it runs. It is not collected, so that its number can't go to a stranger's session."""
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ended and (ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status)

    def collect(self) -> None:
        os.waitpid(self.pid, os.WNOHANG)


@contextlib.contextmanager
def family() -> Iterator[list[Child]]:
    """Whoever is put in the list is ended on the way out, with all that it started."""
    children: list[Child] = []
    try:
        yield children
    finally:
        # A second Ctrl-C must not cut this short.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            _end(children)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end(children: Sequence[Child]) -> None:
    """Politely first: dcgmi and mpirun then stop what they have started elsewhere."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, told = time.monotonic() + GRACE_SECONDS, set[int]()
        while (living := _members({child.pid for child in children})) and time.monotonic() < deadline:
            for pid in living - told:
                with contextlib.suppress(OSError):
                    os.kill(pid, number)
            told |= living
            time.sleep(0.02)
    for child in children:
        child.collect()


def _members(sessions: set[int]) -> set[int]:
    """By session, since some tools give each worker a process group."""
    members = set()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as stat:
            state, _, _, session = stat.read().rpartition(b")")[2].split()[:4]
            if int(session) in sessions and state != b"Z":
                members.add(int(pid))
    return members
