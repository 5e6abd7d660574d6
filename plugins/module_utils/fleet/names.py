"""Many hosts' names in a few characters."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..values import format_ranges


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
