"""System memory."""

from __future__ import annotations

from ..facts.machine import Memory
from ..host.base import Host
from ..values import assignments
from .topology import kibibytes


def probe(host: Host) -> Memory:
    meminfo = assignments(host.text("/proc/meminfo"), ":")
    swap, free = kibibytes(meminfo.get("SwapTotal")), kibibytes(meminfo.get("SwapFree"))
    return Memory(kibibytes(meminfo.get("MemTotal")), None if swap is None or free is None else swap - free)
