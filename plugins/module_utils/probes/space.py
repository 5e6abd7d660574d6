"""How full each filesystem is, and whether it answers at all."""

from __future__ import annotations

import functools

from ..facts.storage import Space
from ..host.base import Gap, Host
from . import mounts
from .threads import side_by_side

SECONDS = 3600.0  # the host's own deadlines are what counts


def probe_local(host: Host) -> tuple[Space, ...]:
    # Containers bind one filesystem to hundreds of places. The first is its own.
    firsts = {mount.device: mount.path for mount in reversed(mounts.probe(host)) if mount.device}
    return tuple(Space(path, *usage) for path in sorted(firsts.values()) if (usage := host.usage(path)))


def probe_shared(host: Host) -> tuple[Space, ...]:
    firsts = {mount.source: mount.path for mount in reversed(mounts.probe(host)) if mount.server}
    tasks = {path: functools.partial(host.usage, path, remote=True) for path in sorted(firsts.values())}
    answers = side_by_side(tasks, SECONDS)
    for gap in (answer for answer in answers.values() if isinstance(answer, Gap)):
        raise gap
    return tuple(Space(path, *usage) for path, usage in answers.items() if usage)
