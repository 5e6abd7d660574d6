"""System memory and its error counters."""

from __future__ import annotations

from ..facts.machine import Memory, MemoryErrors
from ..host.base import Host
from ..values import assignments
from .topology import kibibytes

EDAC = "/sys/devices/system/edac/mc"


def probe(host: Host) -> Memory:
    meminfo = assignments(host.text("/proc/meminfo"), ":")
    swap, free = kibibytes(meminfo.get("SwapTotal")), kibibytes(meminfo.get("SwapFree"))
    errors = tuple(_errors(host, name) for name in host.names(EDAC) if name.startswith("mc"))
    return Memory(kibibytes(meminfo.get("MemTotal")), None if swap is None or free is None else swap - free, errors)


def _errors(host: Host, controller: str) -> MemoryErrors:
    folder = f"{EDAC}/{controller}"
    corrected, uncorrected = (host.number(f"{folder}/{kind}_count") for kind in ("ce", "ue"))
    errors = MemoryErrors(controller, corrected, uncorrected, host.number(f"{folder}/seconds_since_reset"))
    if not (errors.correctable or errors.uncorrectable):
        return errors
    dimms = [f"{folder}/{name}" for name in host.names(folder) if name.startswith(("dimm", "rank"))]
    counts = {dimm: [host.number(f"{dimm}/dimm_{kind}_count") or 0 for kind in ("ue", "ce")] for dimm in dimms}
    worst = max(dimms, key=counts.__getitem__, default=None)
    return errors._replace(worst_dimm=host.text(f"{worst}/dimm_label") if worst and any(counts[worst]) else None)
