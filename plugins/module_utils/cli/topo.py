"""gpunode topo"""

from __future__ import annotations

from ..errors import InputError
from ..output.topology import render, tree
from ..plans.rails import rails_as_json
from .options import machine_of, parser_for, show

SECTIONS = ("system", "pci", "cpu", "numa", "network", "storage")


def main(arguments: list[str]) -> int:
    parser = parser_for("topo", "Draws the tree of sockets, switches, GPUs, NICs and drives, with their links.")
    facts, spec, _, _ = machine_of(parser.parse_args(arguments), SECTIONS)
    if facts.pci is None:
        raise InputError(f"there is no PCI tree to draw: {facts.gaps.get('pci', 'it takes the output of lspci -vvv')}")
    show(render(tree(facts.as_json(), rails_as_json(facts, spec.nccl.hcas))))
    return 0
