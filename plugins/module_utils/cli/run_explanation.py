"""gpunode run --dry-run"""

from __future__ import annotations

import contextlib
import json

from ..errors import InputError
from ..host.base import Host
from ..plans.binding import Binding, Rank
from ..plans.rails import pair_rails, rails_of
from ..probes.gather import gather
from ..spec.model import SPEC_FILE
from ..spec.parse import spec_from_text
from ..values import format_ranges, printable

FORMAT = 1


def explain(host: Host, binding: Binding, rank: Rank, policy: str, form: str) -> str:
    cpus, nic = format_ranges(binding.cpus) or None, _nearest_nic(host, binding.gpu)
    memory = format_ranges(binding.memory_nodes) if policy != "none" else ""
    if form == "json":
        node = binding.nodes[0] if len(binding.nodes) == 1 else None
        answer = {"format": FORMAT, "local_rank": rank.local, "gpu": binding.gpu, "numa_node": node, "cpus": cpus}
        more = {"nic": nic, "numa_nodes": binding.nodes, "memory_nodes": memory or None, "reason": binding.reason}
        return json.dumps({**answer, **more})
    parts = ("no rank" if rank.local is None else f"local rank {rank.local}", binding.gpu and f"GPU {binding.gpu}")
    who = ", ".join(filter(None, (*parts, nic and f"nearest NIC {nic}")))
    if not cpus:
        return printable(f"{who}: would not bind, because {binding.reason}")
    placed = f"memory {policy} on node {memory}" if memory else "memory not bound"
    return printable(f"{who}: NUMA node {format_ranges(binding.nodes)}, CPUs {cpus}, {placed}\n{binding.reason}")


def _nearest_nic(host: Host, gpu: str | None) -> str | None:
    facts, hcas = gather(host, ("pci", "network")), None
    with contextlib.suppress(InputError):  # the launcher itself reads no spec
        hcas = spec_from_text(host.text(SPEC_FILE) or "{}", SPEC_FILE).nccl.hcas
    port = pair_rails(facts, rails_of(facts, hcas)).get(gpu or "")
    return port.device if port else None
