"""`nvidia-smi nvlink -s`."""

from __future__ import annotations

import re

from ..facts.gpu import NvLinks
from ..values import leading_number

HEADING = re.compile(r"^ *GPU ([0-9]{1,3}): (.{1,80}) \(UUID: (\S{1,80})\) *$", re.MULTILINE)
LINK = re.compile(
    r"^\s{0,20}Link \d+: ([\d.]+ GB/s|<?inactive>?|<?sleep>?|.{0,40}(?:Error|ERR!).{0,2}) *$",
    re.MULTILINE | re.IGNORECASE,
)
NO_LINKS = re.compile(r"all links are inactive|does not have or support nvlink", re.IGNORECASE)


def parse(text: str) -> tuple[tuple[NvLinks, ...], bool] | None:
    """With whether it is whole. A heading with nothing under it is from `nvidia-smi -L`, or has no NVLink."""
    parts = HEADING.split(text)
    gpus: dict[str, NvLinks] = {}
    has_body = False
    for number, name, uuid, body in zip(*(parts[start::4] for start in range(1, 5))):
        states = LINK.findall(body)
        if has_body := bool(states or NO_LINKS.search(body[:200])):
            rates = tuple(0.0 if "inactive" in state.lower() else leading_number(state) for state in states)
            gpus[number] = NvLinks(int(number), name, uuid, rates, any("err" in state.lower() for state in states))
    if not gpus:
        return None
    found = list(gpus.values())
    is_short = len(found) > 1 and 0 < len(found[-1].rates) < len(found[-2].rates)
    return tuple(found), has_body and not is_short
