"""Processors."""

from __future__ import annotations

from ..facts.machine import Cpu, Package
from ..host.base import Host
from ..values import integer
from .system import first_processor
from .topology import CPUS, cores

POWERCAP = "/sys/class/powercap"
MICRO = 1e-6


def probe(host: Host) -> Cpu:
    numbers = (integer(name[3:]) for name in host.names(CPUS) if name.startswith("cpu"))
    online = cores(host, (number for number in numbers if number is not None))
    # The first CPU of each socket.
    sockets = {host.text(f"{CPUS}/cpu{core[0]}/topology/physical_package_id"): core[0] for core in online[::-1] if core}
    sockets.pop(None, None)
    policies = [f"{CPUS}/cpu{cpu}/cpufreq" for cpu in sorted(sockets.values())]
    limits = [
        host.number(f"{policy}/scaling_max_freq") or host.number(f"{policy}/cpuinfo_max_freq") for policy in policies
    ]
    processor = first_processor(host)
    return Cpu(
        model=processor.get("model name") or processor.get("cpu"),
        sockets=len(sockets) or None,
        cores=len(online) or None,
        threads=sum(map(len, online)) or None,
        smt=host.text(f"{CPUS}/smt/control"),
        max_mhz=min(filter(None, limits), default=0) // 1000 or None,
        governors=tuple(dict.fromkeys(filter(None, (_governor(host, policy) for policy in policies)))),
        packages=_packages(host),
    )


def _governor(host: Host, policy: str) -> str | None:
    """With intel_pstate and amd-pstate, "powersave" only means that the hardware follows its energy preference."""
    governor, preference = host.text(f"{policy}/scaling_governor"), host.text(f"{policy}/energy_performance_preference")
    return f"{governor}/{preference}" if governor == "powersave" and preference else governor


def _packages(host: Host) -> tuple[Package, ...]:
    zones = {
        f"{POWERCAP}/{name}": host.text(f"{POWERCAP}/{name}/name") or ""
        for name in host.names(POWERCAP)
        if "mmio" not in name
    }
    zones = {zone: name for zone, name in zones.items() if name.startswith("package")}
    draws = host.rates(*(f"{zone}/energy_uj" for zone in zones)) if zones else []
    packages = []
    for (zone, name), draw in zip(zones.items(), draws):
        # The short-term limit is the higher one, and a moment's sample may rightly reach it.
        limit = max(host.number(f"{zone}/constraint_{index}_power_limit_uw") or 0 for index in (0, 1))
        packages.append(Package(name, None if draw is None else round(draw * MICRO), round(limit * MICRO) or None))
    return tuple(packages)
