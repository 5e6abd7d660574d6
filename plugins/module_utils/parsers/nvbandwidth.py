"""nvbandwidth's tables of copies between the host and each GPU."""

from __future__ import annotations

import re

from ..values import leading_number


def parse(text: str) -> dict[str, list[float | None]]:
    """By test, each GPU's GB/s. Its one row is the CPU's, after a row of the GPUs' numbers."""
    tables = re.findall(r"Running (\w+)\.\n.*\(GB/s\)\n[ 0-9]+\n *0 +(.*)", text)
    return {test: [leading_number(cell) for cell in row.split()] for test, row in tables}
