"""/proc/mdstat."""

from __future__ import annotations

import re

from ..facts.storage import Array

HEADING = re.compile(r"^ *(md\w{1,30}) : (active|inactive|broken)(.*)$", re.MULTILINE)


def parse(text: str) -> tuple[tuple[Array, ...], bool] | None:
    """With whether it is whole."""
    preamble, *parts = HEADING.split(text)
    if not parts and "Personalities :" not in preamble:
        return None
    entries = zip(*(parts[start::4] for start in range(4)))
    # A container of firmware RAID is always inactive: the arrays in it are what runs.
    arrays = (
        _array(*entry) for entry in entries if not re.search(r"external:(imsm|ddf)", entry[3].partition("\n\n")[0])
    )
    return tuple(arrays), "unused devices" in text


def _array(name: str, state: str, heading: str, body: str) -> Array:
    level = re.search(r"\b(raid\d+|linear)\b", heading)
    counts = re.search(r"\[([0-9]{1,4})/([0-9]{1,4})\]", body)
    activity = re.search(r"(resync|recover|check|repair|reshape)y? ?= *([0-9]{1,3})?", body)
    return Array(
        name,
        level=level and level[1],
        active=state == "active",
        members=tuple(re.findall(r" ([\w-]{1,40})\[\d+\](?!\([FS]\))", heading)),
        raid_disks=int(counts[1]) if counts else None,
        missing=int(counts[1]) - int(counts[2]) if counts else 0 if level and level[1] in ("raid0", "linear") else None,
        activity=activity and activity[1],
        progress_percent=int(activity[2]) if activity and activity[2] else None,
    )
