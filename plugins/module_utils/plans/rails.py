"""Picks the RDMA ports that carry training traffic.

The choice rests on model, link layer and position, never on state or rate: a dead rail is still a rail.
"""

from __future__ import annotations

from collections import Counter

from ..errors import Refusal
from ..facts.network import INFINIBAND, RdmaPort
from ..facts.node import Facts
from ..facts.pci import Device, distance
from ..knowledge.adapters import adapter_of, adapter_of_type
from ..spec.schema import suggestion

UNKNOWN_ADAPTER_GBPS = 100


def compute_ports(facts: Facts, named: tuple[str, ...] | None = None) -> list[RdmaPort]:
    """In rail order, which is bus order."""
    ports = facts.network.rdma_ports if facts.network else ()
    if named is not None:
        return [port for name in named for port in _named(ports, name)]
    ports = tuple(port for port in ports if not port.nvswitch_management)
    gpus = facts.pci.gpus if facts.pci else ()
    beside = [p for p in ports if (nic := _nic(facts, p)) and any(distance(nic, gpu)[0] == 0 for gpu in gpus)]
    # A dual-port storage card can sit on the GPUs' switch and be of the same model as the single-port rails.
    ports_on_card = Counter(card_of(port) for port in ports)
    kinds: dict[tuple[object, ...], list[RdmaPort]] = {}
    for port in beside or ports:
        nic = _nic(facts, port)
        kinds.setdefault(
            (nic.device if nic else port.adapter, port.link_layer, ports_on_card[card_of(port)]), []
        ).append(port)
    return max(kinds.values(), key=lambda alike: _worth(facts, alike), default=[])


def _named(ports: tuple[RdmaPort, ...], name: str) -> list[RdmaPort]:
    found = [port for port in ports if name in (port.device, port.name)]
    if not found:
        hint = suggestion(name, {port.device for port in ports}) if ports else "it has none"
        raise Refusal(f"nccl_hcas names {name}, which is no RDMA device of this host; {hint}")
    return found


def _nic(facts: Facts, port: RdmaPort) -> Device | None:
    return next((nic for nic in facts.pci.nics if nic.address == port.pci), None) if facts.pci else None


def card_of(port: RdmaPort) -> str:
    return port.pci.rpartition(".")[0] if port.pci else port.device


def _worth(facts: Facts, alike: list[RdmaPort]) -> tuple[int, bool]:
    """The compute fabric is the one that was bought with the most bandwidth."""
    nic = _nic(facts, alike[0])
    adapter = adapter_of(nic.device) if nic else adapter_of_type(alike[0].adapter)
    return len(alike) * (adapter.top_gbps if adapter else UNKNOWN_ADAPTER_GBPS), alike[0].link_layer == INFINIBAND
