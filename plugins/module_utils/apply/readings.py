"""What `check --record` keeps for later checks."""

from __future__ import annotations

import json

from ..facts.node import Facts
from ..host.changes import Changes
from ..probes import counters

WINDOW, STEP = 3600, 300  # seconds


def keep_counters(changes: Changes, facts: Facts) -> None:
    """An hour's worth, so that a flap is not forgotten by the next job's prolog."""
    if not (facts.network and facts.network.rdma_ports):
        return
    uptime = counters.uptime_of(changes.host)
    readings = [reading for reading in counters.kept(changes.host) if 0 <= uptime - reading.uptime <= WINDOW]
    if not readings or uptime - readings[-1].uptime >= STEP:
        now = facts.counters.now if facts.counters else None
        readings.append(counters.Reading(uptime, now) if now else counters.read(changes.host, facts.network))
        changes.write(counters.KEPT, json.dumps({"format": counters.FORMAT, "readings": readings}) + "\n")
