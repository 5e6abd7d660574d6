"""Processors."""

from __future__ import annotations

from ..facts.machine import Cpu
from ..host.base import Host
from ..values import integer
from .system import first_processor
from .topology import CPUS, cores


def probe(host: Host) -> Cpu:
    numbers = (integer(name[3:]) for name in host.names(CPUS) if name.startswith("cpu"))
    online = cores(host, (number for number in numbers if number is not None))
    sockets = {host.text(f"{CPUS}/cpu{core[0]}/topology/physical_package_id") for core in online if core} - {None}
    processor = first_processor(host)
    return Cpu(
        model=processor.get("model name") or processor.get("cpu"),
        sockets=len(sockets) or None,
        cores=len(online) or None,
        threads=sum(map(len, online)) or None,
    )
