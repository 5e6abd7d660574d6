"""gpunode check --record"""

from __future__ import annotations

import sys

from ..apply import readings
from ..errors import ChangeError
from ..facts.node import Facts
from ..host.changes import Changes
from ..host.live import LiveHost
from ..values import printable


def record(host: LiveHost, facts: Facts) -> None:
    """A full disk must not cost the verdict."""
    try:
        readings.keep_counters(Changes(host, dry_run=False), facts)
    except ChangeError as error:
        print(printable(f"gpunode: nothing was recorded: {error}"), file=sys.stderr)
