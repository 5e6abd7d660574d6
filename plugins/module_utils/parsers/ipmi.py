"""The output of `ipmitool sensor`."""

from __future__ import annotations

import re

from ..facts.board import Sensor
from ..values import leading_number


def parse(text: str) -> tuple[Sensor, ...]:
    """Only the sensors that have a reading."""
    rows = ([cell.strip() for cell in line.split("|")] for line in text.splitlines())
    return tuple(_sensor(*row) for row in rows if len(row) == 10 and re.fullmatch(r"ok|nc|cr|nr|0x[0-9a-f]{4}", row[3]))


def is_whole(text: str) -> bool:
    return [line for line in text.splitlines() if "|" in line][-1].count("|") == 9


def _number(cell: str) -> float | None:
    """ipmitool follows the locale."""
    return leading_number(cell.replace(",", "."))


def _sensor(name: str, value: str, unit: str, status: str, *thresholds: str) -> Sensor:
    lower, upper = ([n for n in map(_number, half) if n is not None] for half in (thresholds[:3], thresholds[3:]))
    return Sensor(name, _number(value), unit, status, max(lower, default=None), min(upper, default=None))
