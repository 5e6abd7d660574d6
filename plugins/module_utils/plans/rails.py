"""Picks the RDMA ports that carry training traffic.

The choice rests on model, link layer and position, never on state or rate: a dead rail is still a rail.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence

from ..errors import Refusal
from ..facts.network import INFINIBAND, Network, RdmaPort
from ..facts.node import Facts
from ..facts.pci import MELLANOX, Device, Pci, distance
from ..knowledge.adapters import adapter_of, adapter_of_type
from ..spec.schema import suggestion

UNKNOWN_ADAPTER_GBPS = 100


def compute_ports(facts: Facts, named: tuple[str, ...] | None = None) -> list[RdmaPort]:
    """In rail order, which is bus order."""
    ports = facts.network.rdma_ports if facts.network else ()
    if named is not None:
        return [port for name in named for port in _named(ports, name)]
    return list(_chosen(facts.pci and Pci(facts.pci.gpus, nics=facts.pci.nics), ports))


@functools.lru_cache(maxsize=1)  # a dozen checks ask
def _chosen(pci: Pci | None, ports: tuple[RdmaPort, ...]) -> list[RdmaPort]:
    facts, gpus = Facts(pci=pci), pci.gpus if pci else ()
    ports = tuple(port for port in ports if not port.nvswitch_management)
    beside = [p for p in ports if (nic := nic_of(facts, p)) and any(distance(nic, gpu)[0] == 0 for gpu in gpus)]
    # A dual-port storage card can sit on the GPUs' switch and be of the same model as the single-port rails.
    ports_on_card = Counter(card_of(port) for port in ports)
    kinds: dict[tuple[object, ...], list[RdmaPort]] = {}
    for port in beside or ports:
        nic = nic_of(facts, port)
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


def nic_of(facts: Facts, port: RdmaPort) -> Device | None:
    return next((nic for nic in facts.pci.nics if nic.address == port.pci), None) if facts.pci else None


def card_of(port: RdmaPort) -> str:
    return port.pci.rpartition(".")[0] if port.pci else port.device


def _worth(facts: Facts, alike: list[RdmaPort]) -> tuple[int, bool]:
    """The compute fabric is the one that was bought with the most bandwidth."""
    nic = nic_of(facts, alike[0])
    adapter = adapter_of(nic.device) if nic else adapter_of_type(alike[0].adapter)
    return len(alike) * (adapter.top_gbps if adapter else UNKNOWN_ADAPTER_GBPS), alike[0].link_layer == INFINIBAND


def pair_rails(facts: Facts, ports: Sequence[RdmaPort]) -> dict[str, RdmaPort]:
    """Each GPU's nearest port, by the GPU's address. GPUs that are equally near to several take one each."""
    placed = [(port, nic) for port in ports if (nic := nic_of(facts, port))]
    pairs: dict[str, RdmaPort] = {}
    for gpu in facts.pci.gpus if facts.pci and placed else ():
        taken = Counter(port.name for port in pairs.values())
        ranks = [(distance(gpu, nic)[0], taken[port.name], distance(gpu, nic)[1]) for port, nic in placed]
        pairs[gpu.address] = placed[ranks.index(min(ranks))][0]
    return pairs


def rails_of(facts: Facts, named: tuple[str, ...] | None = None) -> list[RdmaPort]:
    """For a picture of the machine: with no RDMA driver, or from lspci's output, the cards stand for their ports."""
    ports = facts.network.rdma_ports if facts.network else ()
    if ports:
        return compute_ports(facts, named and tuple(n for n in named if any(n in (p.device, p.name) for p in ports)))
    cards = (RdmaPort(nic.address, 1, nic.pci_class, nic.address) for nic in rdma_nics(facts))
    return compute_ports(facts._replace(network=Network(tuple(cards))))


def rails_as_json(facts: Facts, named: tuple[str, ...] | None = None) -> list[dict[str, object]]:
    ports = rails_of(facts, named)
    pairs = pair_rails(facts, ports)
    return [
        {
            "port": None if port.device == port.pci else port.name,
            "pci": port.pci,
            "gpus": [gpu for gpu, paired in pairs.items() if paired == port],
        }
        for port in ports
    ]


def rdma_nics(facts: Facts) -> list[Device]:
    """A fresh install may have no RDMA driver yet, so the kind of card counts too."""
    ports = facts.network.rdma_ports if facts.network else ()
    serving = {port.pci for port in ports}
    managing = {port.pci for port in ports if port.nvswitch_management}
    return [
        nic
        for nic in (facts.pci.nics if facts.pci else ())
        if nic.address not in managing and (nic.address in serving or nic.vendor == MELLANOX or nic.pci_class == "0207")
    ]
