"""One page on all the hosts of a run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ..module_utils.values import counted, format_ranges, printable
from .endings import STATES, Ending


def render(endings: Mapping[str, Ending]) -> str:
    counts = Counter(ending.state for ending in endings.values())
    tally = ", ".join(f"{counts[state]} {state}" for state in reversed(STATES) if counts[state])
    alike: dict[Ending, list[str]] = {}
    for host, ending in endings.items():
        alike.setdefault(ending, []).append(host)
    lines = [f"gpunode: {counted(len(endings), 'host')}: {tally}"]
    for ending, hosts in sorted(alike.items(), key=lambda entry: STATES.index(entry[0].state)):
        lines += ["", f"{printable(fold_hosts(hosts))}: {ending.state.upper()}"]
        lines += [f"  {line}" for line in (ending.headline, *ending.details) if line]
    return "\n".join(lines)


def fold_hosts(hosts: Iterable[str]) -> str:
    """As Slurm writes them: gpu[003-007,041]."""
    series: dict[tuple[str, int, str], list[int]] = {}
    for host in sorted(hosts, key=lambda name: (len(name), name)):
        match = re.fullmatch(r"([^.]*?)([0-9]{1,9})([^0-9.]*(?:\..*)?)", host)
        prefix, digits, suffix = match.groups() if match else (host, "", "")
        series.setdefault((prefix, len(digits), suffix), []).extend([int(digits)] if digits else [])
    folded = []
    for (prefix, width, suffix), numbers in sorted(series.items()):
        ranges = format_ranges(numbers, width)
        folded.append(f"{prefix}[{ranges}]{suffix}" if len(numbers) > 1 else f"{prefix}{ranges}{suffix}")
    return ", ".join(folded)
