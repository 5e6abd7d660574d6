"""The packages that make up a driver plan."""

from __future__ import annotations

from collections.abc import Mapping

from ..facts.node import Facts
from ..facts.stack import KernelModule
from ..knowledge.distros import family_of
from ..knowledge.gpus import EITHER
from ..knowledge.packages import Packaging, packagings_of
from ..spec.model import DriverPins
from ..versions import upstream, version_in
from .fabric import fabric_of


def versioned(facts: Facts, pins: DriverPins, packaging: Packaging, branch: int, module: str) -> list[str]:
    """Those that must all be at the driver's version, the kernel module first."""
    fabric = fabric_of(facts)
    return [
        *packaging.headless(branch, module),
        *[packaging.desktop(branch, module)] * pins.desktop,
        *[packaging.fabric_manager(branch)] * fabric.fabric_manager,
        *[packaging.imex(branch)] * fabric.imex,
    ]


def unversioned(facts: Facts) -> list[str]:
    return ["nvlsm", "infiniband-diags"] if fabric_of(facts).nvlsm else []


def packaged(facts: Facts, source: str | None, installed: Mapping[str, str]) -> tuple[KernelModule, Packaging] | None:
    """The driver whose module's package is among these. Where two repositories use its name, `source` decides."""
    packagings = sorted(packagings_of(str(family_of(facts.system))), key=lambda packaging: packaging.source != source)
    for name, spelt in installed.items():
        if "nvidia" in name and (version := version_in(upstream(spelt))):
            for packaging, module in (
                (packaging, KernelModule(version, kind)) for packaging in packagings for kind in EITHER
            ):
                if name == packaging.headless(module.branch, str(module.kind))[0]:
                    return module, packaging
    return None
