"""An NVMe drive's SMART log: raw, or as the JSON of `nvme smart-log` or `smartctl`."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Iterator

from ..facts.storage import NvmeHealth
from ..records import Any
from ..values import leading_number

KELVIN = 273
SMARTCTL_LOG = "nvme_smart_health_information_log"
NVME_CLI_KEYS = ("critical_warning", "temperature", "avail_spare", "spare_thresh", "percent_used", "media_errors")
SMARTCTL_KEYS = (
    *("critical_warning", "temperature", "available_spare", "available_spare_threshold"),
    *("percentage_used", "media_errors"),
)


def parse_raw(drive: NvmeHealth, data: bytes) -> NvmeHealth:
    warning, kelvin, spare, least_spare, used, errors, limit = struct.unpack("<BHBBB154xQ344xH", data)
    return NvmeHealth(*drive[:3], warning, _celsius(kelvin), spare, least_spare, used, errors, _celsius(limit))


def parse(text: str) -> tuple[tuple[NvmeHealth, ...], bool] | None:
    drives = tuple(filter(None, map(_drive, _objects(text))))
    return (drives, True) if drives else None


def _objects(text: str) -> Iterator[Any]:
    """A loop over the drives prints one after the other."""
    for start in re.finditer(r'\{\s*"(?:json_format_version|critical_warning)"', text):
        try:
            yield json.JSONDecoder().raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue


def _drive(report: dict[str, Any]) -> NvmeHealth | None:
    if "avail_spare" in report:
        warning, kelvin, spare, least, used, errors = (_number(report.get(key)) for key in NVME_CLI_KEYS)
        return NvmeHealth("nvme", None, True, warning, _celsius(kelvin), spare, least, used, errors)
    device, log = report.get("device"), report.get(SMARTCTL_LOG)
    if not isinstance(device, dict) or device.get("protocol") != "NVMe":
        return None
    readings: list[Any] = [_number(log.get(key)) for key in SMARTCTL_KEYS] if isinstance(log, dict) else []
    return NvmeHealth(str(device.get("name")).rpartition("/")[2], None, True, *readings)


def _number(value: Any) -> int | None:
    """nvme-cli has printed numbers, fractions, strings, and for the warning an object."""
    number = leading_number(str(value.get("value") if isinstance(value, dict) else value).replace(",", ""))
    return None if number is None else int(number)


def _celsius(kelvin: int | None) -> int | None:
    return kelvin - KELVIN if kelvin else None
