"""Builds a host's spec from its inventory variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils.checks.registry import validate
from ..module_utils.errors import InputError
from ..module_utils.spec.model import CudaPins, DriverPins, Gate, Nccl, Roce, SharedSpec, StorageSpec, TuningSpec
from ..module_utils.spec.parse import parse_spec, spec_as_json
from ..module_utils.spec.schema import Invalid

SHARED = ("expect", "severity", "thresholds", "waivers")
SECTIONS = {
    "nvidia_driver": ("driver", DriverPins._fields),
    "cuda": ("cuda", CudaPins._fields),
    "local_storage": ("storage", StorageSpec._fields),
    "shared_storage": ("shared", SharedSpec._fields),
    "roce": ("roce", Roce._fields),
    "nccl": ("nccl", Nccl._fields),
    "scheduler_gate": ("gate", Gate._fields),
    "host_tuning": ("tuning", TuningSpec._fields),
}
# Each variable's place in the spec.
PLACES: dict[str, tuple[str, ...]] = {
    **{f"gpunode_{key}": (key,) for key in SHARED},
    **{f"{role}_{key}": (section, key) for role, (section, keys) in SECTIONS.items() for key in keys},
}


def spec_from(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Errors name the variable, not its place in the spec."""
    declared: dict[str, Any] = {}
    for name, (*sections, key) in PLACES.items():
        if variables.get(name) is not None:
            (declared.setdefault(sections[0], {}) if sections else declared)[key] = variables[name]
    try:
        return spec_as_json(validate(parse_spec(declared)))
    except Invalid as error:
        name, place = next(entry for entry in PLACES.items() if error.path[: len(entry[1])] == entry[1])
        raise InputError(str(Invalid(error.problem, (name, *error.path[len(place) :])))) from None
