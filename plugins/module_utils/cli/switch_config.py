"""gpunode switch-config"""

from __future__ import annotations

import argparse

from ..output.switches import EXAMPLE_PORTS, render
from ..probes.roce import KEPT
from ..spec.model import Roce
from ..spec.schema import listing, text
from .options import show, spec_in


def main(arguments: list[str]) -> int:
    description = "Prints the switch settings that match the RoCE declaration, for review. It contacts no switch."
    parser = argparse.ArgumentParser("gpunode switch-config", description=description)
    parser.add_argument("system", choices=EXAMPLE_PORTS)
    parser.add_argument("--ports", metavar="NAME,...", help="the switch's ports")
    parser.add_argument("--spec", metavar="FILE", help=f"instead of {KEPT}, or of the defaults where there is none")
    options = parser.parse_args(arguments)
    ports = listing(text(r"[\w/.-]+", "a port's name"), ",")(options.ports or [])
    roce = spec_in(options.spec or KEPT, optional=not options.spec).roce
    show(render(options.system, roce or Roce(), ports))
    return 0
