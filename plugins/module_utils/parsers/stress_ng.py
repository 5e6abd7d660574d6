"""What stress-ng's stream stressor prints."""

from __future__ import annotations

import re

from ..values import MIB


def memory_rates(text: str) -> list[float]:
    """Each instance's bytes a second. Old releases give one figure, and newer ones read and write apart."""
    lines = re.findall(r"memory rate: (.*)", text)
    return [sum(map(float, re.findall(r"([0-9]+\.[0-9]+) MB(?: read| write)?/sec", line))) * MIB for line in lines]
