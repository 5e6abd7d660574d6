"""Looks at the places where shared storage is to be mounted. What is mounted there is never touched."""

from __future__ import annotations

from ..facts.storage import Places
from ..host.base import Gap
from ..host.live import LiveHost
from ..host.process import find_tool
from ..spec.model import SharedSpec
from . import mounts
from .survey import SECONDS, occupied
from .threads import side_by_side


def probe(host: LiveHost, spec: SharedSpec) -> Places:
    if not (spec.mounts or spec.jobs):
        return Places()
    found = side_by_side({"": lambda: _places(host, spec)}, SECONDS)[""]
    return Places(problem=f"the mount points can't be read: {found}") if isinstance(found, Gap) else found


def _places(host: LiveHost, spec: SharedSpec) -> Places:
    points = mounts.points(host)
    wants_lustre = any(share.type == "lustre" for share in spec.mounts)
    return Places(
        mounts.probe(host),
        points,
        occupied(host, [share.mount for share in spec.mounts if share.mount not in points]),
        fstab=host.text("/etc/fstab") or "",
        lustre=wants_lustre and bool(find_tool("mount.lustre")) and host.run("modinfo", "lustre").ok,
    )
