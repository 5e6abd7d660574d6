"""This boot's NVIDIA events."""

from __future__ import annotations

from ..facts.gpu import Event
from ..host.base import Gap, Host
from ..parsers.kernel_log import BOOT, MARKS, parse
from .stack import is_driver_loaded

JOURNAL = ("journalctl", "--dmesg", "--quiet", "--no-pager", "--no-hostname", "--grep", "|".join(MARKS))


def probe(host: Host) -> tuple[Event, ...]:
    if not is_driver_loaded(host):
        raise Gap("no NVIDIA driver is loaded")
    ring = host.run("dmesg", keep=MARKS)
    if ring.ok and BOOT in ring.out:
        return parse(ring.out)
    # The ring has wrapped, or is closed to this user. The journal may still have it all.
    journal = host.run(*JOURNAL, keep=MARKS)
    if journal.ok and journal.out:
        # It can also lag behind the ring, or have dropped a burst.
        events = parse(journal.out)
        return (*events, *(event for event in parse(ring.out) if event[:4] not in {known[:4] for known in events}))
    if not ring.ok:
        raise Gap(f"dmesg: {ring.complaint}")
    return parse(ring.out)
