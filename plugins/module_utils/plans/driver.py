"""Chooses the driver from the GPUs, the user's pins and what the repository offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..errors import Refusal
from ..facts.node import Facts
from ..facts.pci import Device
from ..facts.stack import KernelModule
from ..knowledge.distros import distro_of
from ..knowledge.gpus import EITHER, architecture_of, model_of
from ..knowledge.releases import BRANCHES, branch_of, modules_of
from ..spec.model import DriverPins
from ..values import version_key

# The versions in which a repository has a branch's whole set, given the branch and the kind of module.
Offers = Callable[[int, str], Sequence[str]]


class DriverPlan(NamedTuple):
    action: str  # install, keep or none
    branch: int | None = None
    module: str | None = None
    version: str | None = None  # known once it is pinned, installed or found in the repository
    fabric_manager: bool = False
    nvlsm: bool = False
    imex: bool = False
    reasons: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()


def plan_driver(facts: Facts, pins: DriverPins, offers: Offers | None = None) -> DriverPlan:
    """Without `offers` it goes by the tables alone, and needs no network."""
    if facts.system.wsl:
        return DriverPlan("none", reasons=("not needed here: under WSL the driver belongs to Windows",))
    if facts.pci is None:
        raise Refusal(f"no driver can be chosen without the PCI devices: {facts.gaps.get('pci', 'not given')}")
    gpus = facts.pci.nvidia_gpus
    if not gpus:
        return DriverPlan("none", reasons=("not needed here: there is no NVIDIA GPU",))
    present = facts.stack.driver if facts.stack else None
    plan = _kept(gpus, pins, present) if present else None
    return _with_fabric(plan or _chosen(facts, gpus, pins, offers), facts)


def objections(gpus: Iterable[Device], branch: int, module: str | None, version: str | None = None) -> list[str]:
    """Each rule of the tables that a driver would break on these GPUs."""
    broken = []
    for gpu in gpus:
        architecture, model = architecture_of(gpu.device), model_of(gpu.device)
        if architecture is None:
            continue
        who = f"{gpu.name} ({architecture.name})"
        if branch < architecture.first_branch:
            broken.append(f"{who} needs branch {architecture.first_branch} or later")
        if architecture.last_branch and branch > architecture.last_branch:
            broken.append(f"{who} is not driven after branch {architecture.last_branch}")
        if module and module not in architecture.modules:
            broken.append(f"{who} needs the {architecture.modules[0]} module")
        if version and model and model.first_driver and version_key(version) < version_key(model.first_driver):
            broken.append(f"{who} needs {model.first_driver} or later")
    return list(dict.fromkeys(broken))


def _kept(gpus: Sequence[Device], pins: DriverPins, present: KernelModule) -> DriverPlan | None:
    """A driver that fits is never replaced. One that does not drives nothing, and may be."""
    if objections(gpus, present.branch, present.kind, present.version):
        return None
    unmet = [
        f"{name} {pin}"
        for name, pin, have in zip(pins._fields, pins, (present.branch, present.version, present.kind))
        if pin not in (None, have)
    ]
    if unmet:
        _candidates(gpus, pins)  # an impossible pin is an error now, not on the day of the upgrade
    pending = f"the driver stays at {present.version}, not the pinned {' and '.join(unmet)}: it works, so it is kept"
    reasons = (f"the installed {present.version} fits every GPU",)
    return DriverPlan(
        "keep", present.branch, present.kind, present.version, reasons=reasons, pending=(pending,) if unmet else ()
    )


def _candidates(gpus: Sequence[Device], pins: DriverPins) -> list[tuple[int, str]]:
    """The branches and modules that every GPU accepts, best first."""
    pinned = pins.branch or (int(pins.version[:3]) if pins.version else None)
    if not pinned and (new := [gpu for gpu in gpus if architecture_of(gpu.device) is None]):
        why = "is newer than gpunode's table" if new[0].device else "has no id in these files (lspci -nn shows it)"
        raise Refusal(f"{new[0].name} at {new[0].address} {why}: pin nvidia_driver_branch")
    # Supported before retired, long-term before short; the oldest that is supported, or else the newest.
    ranked = sorted(BRANCHES, key=lambda b: (not b.supported, not b.long_term, b.number if b.supported else -b.number))
    pairs = [
        (branch, module)
        for branch in ([pinned] if pinned else [branch.number for branch in ranked])
        for module in modules_of(branch)
        if pins.module in (None, module)
    ]
    if not pairs:
        raise Refusal(f"branch {pinned} has no {pins.module} kernel module")
    fitting = [pair for pair in pairs if not objections(gpus, *pair, pins.version)]
    if not fitting:
        raise Refusal(f"no driver fits {_pinned(pins) or 'all the GPUs'}: " + "; ".join(_conflict(gpus, pairs, pins)))
    return fitting


def _conflict(gpus: Sequence[Device], pairs: Sequence[tuple[int, str]], pins: DriverPins) -> list[str]:
    """The rules that stop the nearest misses."""
    misses = [objections(gpus, branch, module, pins.version) for branch, module in pairs]
    fewest = min(map(len, misses))
    return list(dict.fromkeys(rule for rules in misses if len(rules) == fewest for rule in rules))


def _pinned(pins: DriverPins) -> str:
    return " and ".join(f"the pinned {name} {pin}" for name, pin in pins._asdict().items() if pin)


def _chosen(facts: Facts, gpus: Sequence[Device], pins: DriverPins, offers: Offers | None) -> DriverPlan:
    candidates = _candidates(gpus, pins)
    distro = distro_of(facts.system)
    for branch, module in candidates:
        if offers is None:
            versions = [pins.version] if distro is None or branch >= distro.first_branch else []
        else:
            offered = sorted(offers(branch, module), key=version_key)
            versions = [v for v in offered if pins.version in (None, v) and not objections(gpus, branch, module, v)]
        if versions:
            return DriverPlan("install", branch, module, versions[-1], reasons=_reasons(gpus, pins, branch, module))
    branches = ", ".join(dict.fromkeys(str(branch) for branch, _ in candidates))
    wanted = _pinned(pins) or f"any branch that fits {_names(gpus)} ({branches})"
    raise Refusal(f"the repository{f' for {distro.folder}' if distro else ''} has no complete set of {wanted}")


def _names(gpus: Sequence[Device]) -> str:
    return " and ".join(dict.fromkeys(gpu.name for gpu in gpus))


def _reasons(gpus: Sequence[Device], pins: DriverPins, number: int, module: str) -> tuple[str, ...]:
    branch = branch_of(number)
    if pins.branch or pins.version or branch is None:
        why = "it is pinned"
    elif branch.supported:
        why = f"the oldest supported {'long-term ' * branch.long_term}branch on offer for {_names(gpus)}"
    else:
        why = f"no supported branch is on offer for {_names(gpus)}"
    other = next(kind for kind in EITHER if kind != module)
    needed = objections(gpus, number, other)
    why_module = "it is pinned" if pins.module else needed[0] if needed else "NVIDIA's default on this branch"
    retired = [f"NVIDIA no longer supports branch {number}"] if branch and not branch.supported else []
    return (f"branch {number}: {why}", f"{module} module: {why_module}", *retired)


class Fabric(NamedTuple):
    fabric_manager: bool
    nvlsm: bool
    imex: bool
    reason: str


def fabric_of(facts: Facts) -> Fabric:
    """What the NVLink fabric needs. A guest that was given some GPUs and no switch leaves it to its hypervisor."""
    gpus, switches = (facts.pci.nvidia_gpus, facts.pci.nvswitches) if facts.pci else ((), ())
    kinds = {model.fabric for gpu in gpus if (model := model_of(gpu.device))}
    managed = any(port.nvswitch_management for port in facts.network.rdma_ports) if facts.network else False
    if "imex" in kinds:
        return Fabric(False, False, True, "IMEX: the GPUs join a rack's fabric, whose manager runs on the switch trays")
    # Without mlx5_ib the management ports don't show, so a whole board is evidence too.
    if "nvlsm" in kinds and (managed or len(gpus) == 8):
        return Fabric(
            True, True, False, "Fabric Manager and NVLSM: this board's NVSwitches are managed over InfiniBand"
        )
    if switches:
        return Fabric(True, False, False, f"Fabric Manager: there are {len(switches)} NVSwitches")
    return Fabric(False, False, False, "Fabric Manager: not needed here, since there is no NVSwitch")


def _with_fabric(plan: DriverPlan, facts: Facts) -> DriverPlan:
    fabric = fabric_of(facts)
    reasons = (*plan.reasons, fabric.reason)
    return plan._replace(fabric_manager=fabric.fabric_manager, nvlsm=fabric.nvlsm, imex=fabric.imex, reasons=reasons)
