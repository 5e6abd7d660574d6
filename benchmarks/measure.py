"""Times commands, and weighs them."""

from __future__ import annotations

import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from support.installed import PYTHON

# A child starts with its parent's peak of memory, so a small parent has to start it.
WEIGH = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Command(NamedTuple):
    argv: Sequence[object]
    env: Mapping[str, str] | None = None
    status: int = 0

    def run(self, *before: str) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(
            [*before, *map(str, self.argv)], env=self.env, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode != self.status:
            raise SystemExit(
                f"{self.argv} ended with {done.returncode}:\n{(done.stdout + done.stderr).decode()[-3000:]}"
            )
        return done


class Row(NamedTuple):
    what: str
    figure: float
    unit: str
    limit: float
    goal: float | None = None
    detail: str = ""


def seconds(*commands: Command, runs: int) -> list[float]:
    """The median of each. They take turns, so that a change in the machine's load falls on all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for each, own in zip(commands, times):
            began = time.perf_counter()
            each.run()
            own.append(time.perf_counter() - began)
    return [statistics.median(own) for own in times]


def weighed(each: Command) -> tuple[float, float]:
    """Seconds, and the MB of its largest process, from one run."""
    began = time.perf_counter()
    kibibytes = int(each.run(PYTHON, "-ISc", WEIGH).stderr.split()[-1])
    return time.perf_counter() - began, kibibytes * 1024 / 1e6
