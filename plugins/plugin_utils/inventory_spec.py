"""Builds a host's spec from its inventory variables."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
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


# The rest of the roles' variables.
OTHERS = (
    *(
        "gpunode_hosts",
        "gpunode_batch",
        "gpunode_report_dir",
        "gpunode_allow_reboot",
        "gpunode_allow_disruption",
        "gpunode_proxy",
    ),
    *("gpunode_nvidia_repository", "gpunode_nvidia_key_fingerprint"),
    *("cuda_nccl", "rdma_lldp", "gpu_tools_containers", "gpu_tools_dcgm", "gpu_tools_monitors"),
    *(f"accept_{name}" for name in ("tests", "quick", "force", "mpi", "folders", "step", "soak", "level", "deadline")),
    *(
        "accept_baseline",
        "accept_address",
        "accept_tools_nccl_tests",
        "accept_tools_nvbandwidth",
        "accept_tools_checksums",
    ),
    *(
        f"bios_bmc_{name}"
        for name in ("url", "username", "password", "validate_certs", "ca_path", "system", "timeout", "via")
    ),
    *(
        "bios_settings",
        "bios_apply",
        "bios_backup_dir",
        "bios_reboot_seconds",
        "bios_reboot_command",
        "bios_confirm_seconds",
    ),
    *("drain_scheduler", "drain_node_name", "drain_reason", "drain_seconds", "drain_command", "drain_resume_command"),
    *(
        "preflight_provisioning",
        "preflight_deadline",
        "preflight_patience",
        "verify_settle_seconds",
        "verify_reboot_seconds",
    ),
)


def refuse_misspellings(names: Iterable[str]) -> None:
    """Only near misses: other people's roles use these prefixes too."""
    known = {*PLACES, *OTHERS}
    prefixes = tuple({name[:3] for name in known})
    suspects = (name for name in names if name.startswith(prefixes) and not name.endswith("_result"))
    for name in (name for name in suspects if name not in known):
        alike = [other for other in known if abs(len(other) - len(name)) <= 2]
        for nearest in difflib.get_close_matches(name, alike, n=1, cutoff=0.87):
            raise InputError(f"{name} is no variable of gpunode's; did you mean {nearest}?")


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
