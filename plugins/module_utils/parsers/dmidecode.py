"""The output of `dmidecode`, whole or of some types."""

from __future__ import annotations

import re

from ..facts.board import Processor, Slot, Smbios
from ..values import assignments, leading_number
from .smbios import MEMORY_ARRAY, MEMORY_DEVICE, POWER_SUPPLY, PROCESSOR, SYSTEM

HEADING = re.compile(r"^ *Handle (0x\w{4}), DMI type ([0-9]{1,3}),.*$", re.MULTILINE)
Fields = dict[str, str]


def parse(text: str) -> tuple[Smbios, bool] | None:
    """With whether it is whole."""
    preamble, *parts = HEADING.split(text)
    if not parts:
        return None
    records = [
        (int(kind), {**assignments(body, ":"), "Handle": handle})
        for handle, kind, body in zip(*(parts[i::3] for i in range(3)))
    ]

    def of(wanted: int) -> list[Fields]:
        return [fields for kind, fields in records if kind == wanted]

    arrays = [array for array in of(MEMORY_ARRAY) if array.get("Use") == "System Memory"]
    others = {array["Handle"] for array in of(MEMORY_ARRAY) if array not in arrays}
    corrections = {array.get("Error Correction Type", "") for array in arrays}
    devices = [device for device in of(MEMORY_DEVICE) if "Size" in device and device.get("Array Handle") not in others]
    present = [
        _whole(s.get("Max Power Capacity")) for s in of(POWER_SUPPLY) if s.get("Status", "").startswith("Present")
    ]
    smbios = Smbios(
        vendor=next((system.get("Manufacturer") for system in of(SYSTEM)), None),
        product=next((system.get("Product Name") for system in of(SYSTEM)), None),
        processors=tuple(map(_processor, of(PROCESSOR))),
        slots=tuple(map(_slot, devices)),
        ecc=True if any("ECC" in kind for kind in corrections) else False if "None" in corrections else None,
        supply_watts=tuple(filter(None, present)),
    )
    # Only a full dump says where the table is. One of chosen types shows a cut only by its missing slots.
    if "Table at" in preamble:
        return smbios, "End Of Table" in text
    return smbios, not devices or len(devices) >= sum(_whole(array.get("Number Of Devices")) or 0 for array in arrays)


def _whole(text: str | None) -> int | None:
    return int(leading_number(text) or 0) or None


def _processor(socket: Fields) -> Processor:
    if socket.get("Status", "").startswith("Unpopulated"):
        return Processor(None)
    cores = _whole(socket.get("Core Enabled") or socket.get("Core Count"))
    return Processor(socket.get("Version", ""), cores, _whole(socket.get("Thread Count")))


def _slot(device: Fields) -> Slot:
    amount = re.fullmatch(r"([0-9]{1,9}) ([kKMGT])i?B", device["Size"])
    size = (
        int(amount[1]) << 10 * "_KMGT".index(amount[2].upper())
        if amount
        else 0
        if device["Size"].startswith("No")
        else None
    )
    slot = Slot(device.get("Locator", ""), device.get("Bank Locator", ""), size)
    total, data = _whole(device.get("Total Width")), _whole(device.get("Data Width"))
    if size == 0:
        return slot
    return slot._replace(
        rated_speed=_whole(device.get("Speed")),
        configured_speed=_whole(device.get("Configured Memory Speed") or device.get("Configured Clock Speed")),
        has_ecc_bits=total > data if total and data else None,
    )
