"""NVIDIA (Mellanox) network adapters by PCI device id. Sources: pci.ids, and the adapters' data sheets."""

from __future__ import annotations

from ..records import NamedTuple


class Adapter(NamedTuple):
    name: str
    ids: str
    top_gbps: int  # of one port


ADAPTERS = (
    Adapter("ConnectX-3", "1003 1007", 56),
    Adapter("ConnectX-4", "1013", 100),
    Adapter("ConnectX-4 Lx", "1015", 50),
    Adapter("ConnectX-5", "1017 1019", 100),
    Adapter("ConnectX-6", "101b", 200),
    Adapter("ConnectX-6 Dx", "101d", 100),  # 200 on the rare single-port card
    Adapter("ConnectX-6 Lx", "101f", 50),
    Adapter("ConnectX-7", "1021", 400),
    Adapter("ConnectX-8", "1023", 800),
    Adapter("ConnectX-9", "1025", 800),
    Adapter("BlueField-2", "a2d6", 200),
    Adapter("BlueField-3", "a2dc", 400),
)


def adapter_of(device: str) -> Adapter | None:
    return next((adapter for adapter in ADAPTERS if device in adapter.ids.split()), None)


def adapter_of_type(hca_type: str | None) -> Adapter | None:
    """The driver spells the device id in decimal: MT4129 is 1021."""
    digits = (hca_type or "").removeprefix("MT")
    return adapter_of(f"{int(digits):04x}") if digits.isdecimal() and len(digits) < 6 else None
