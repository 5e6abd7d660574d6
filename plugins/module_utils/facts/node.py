"""Everything that is known of one machine."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..values import plain
from .machine import Cpu, Memory, NumaNode, System
from .network import Network, RoceState
from .pci import Pci
from .stack import Stack
from .storage import Storage

FORMAT = 1


class Facts(NamedTuple):
    """A section is None where its probe gave nothing, and `gaps` then says why."""

    system: System = System()
    pci: Pci | None = None
    cpu: Cpu | None = None
    numa: tuple[NumaNode, ...] | None = None
    memory: Memory | None = None
    network: Network | None = None
    roce: RoceState | None = None
    storage: Storage | None = None
    stack: Stack | None = None
    gaps: dict[str, str] = {}  # noqa: RUF012 (never changed)

    def as_json(self) -> dict[str, Any]:
        """The devices stand at the top: `gpunode.gpus` reads better than `gpunode.pci.gpus`."""
        sections = plain(self)
        devices = sections.pop("pci") or dict.fromkeys(Pci._fields)
        return {"format": FORMAT, "system": sections.pop("system"), **devices, **sections}
