"""The health of the machine's own NVMe drives."""

from __future__ import annotations

from ..facts.storage import NvmeHealth
from ..host.base import Host
from ..parsers.nvme import parse_raw
from .pci import locate

CONTROLLERS = "/sys/class/nvme"


def probe(host: Host) -> tuple[NvmeHealth, ...]:
    names = sorted(host.names(CONTROLLERS), key=lambda name: (len(name), name))
    return tuple(_drive(host, name) for name in names if host.text(f"{CONTROLLERS}/{name}/transport") == "pcie")


def _drive(host: Host, name: str) -> NvmeHealth:
    _, addresses = locate(host.link(f"{CONTROLLERS}/{name}") or "")
    drive = NvmeHealth(name, addresses[-1] if addresses else None, host.exists(f"/dev/{name}"))
    data = host.nvme_health(f"/dev/{name}") if drive.reachable else None
    return parse_raw(drive, data) if data else drive._replace(state=host.text(f"{CONTROLLERS}/{name}/state"))
