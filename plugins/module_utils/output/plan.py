"""A plan for people."""

from __future__ import annotations

from collections.abc import Iterator

from ..plans.node import Plan
from ..plans.storage import VolumePlan
from ..values import counted, printable


def render(plan: Plan) -> str:
    lines = [f"NO VALID PLAN: {line}" for refusal in plan.refusals.values() for line in refusal.splitlines()]
    for title, choice, reasons in _parts(plan):
        lines += [f"{title:9}{choice}", *(f"{'':9}  {reason}" for reason in reasons)]
    return printable("\n".join(lines))


def volume_summary(plan: VolumePlan) -> str:
    volume = plan.volume
    layout = "one disk" if volume.raid == "none" else f"RAID {volume.raid}"
    layout += f" with {counted(volume.spares, 'spare')}" * bool(volume.spares)
    action = "rebuild" if plan.action == "keep" and plan.replacement.disks else plan.action
    return f"{action} {volume.name}: {layout}, {volume.filesystem} at {volume.mount}"


def volume_disks(plan: VolumePlan) -> list[str]:
    wiped, added = (*plan.wipe, *plan.replacement.wipe), plan.replacement.disks
    return [
        disk.label + ", to be WIPED" * (disk.name in wiped) + ", to be added" * (disk in added)
        for disk in (*plan.disks, *added)
    ]


def _parts(plan: Plan) -> Iterator[tuple[str, str, list[str]]]:
    driver, cuda, roce, nccl = plan.driver, plan.cuda, plan.roce, plan.nccl
    if driver:
        choice = (
            f"{driver.action} {driver.version or driver.branch}, {driver.module} module" if driver.branch else "none"
        )
        yield "Driver", choice, [*driver.reasons, *(f"pending: {item}" for item in driver.pending)]
    if cuda:
        yield (
            "CUDA",
            f"{cuda.action} {cuda.version}" if cuda.version else "none",
            [*cuda.reasons, *[f"NCCL: the newest {cuda.nccl_build} build"] * bool(cuda.nccl_build)],
        )
    if plan.storage == []:
        yield "Storage", "none", ["no volume is declared"]
    for volume in plan.storage or ():
        yield "Storage", volume_summary(volume), [*volume_disks(volume), *(f"warning: {w}" for w in volume.warnings)]
    for share in plan.shared.mounts if plan.shared else ():
        yield "Shared", f"{share.action} {share.entry.source} at {share.entry.path}", [",".join(share.entry.options)]
    if roce:
        ports = ", ".join(str(port.interface) for port in roce.ports)
        spared = [f"{interface} is left alone: {why}" for interface, why in roce.spared.items()]
        yield "RoCE", f"QoS on {ports}" if ports else "none", spared or ["no Ethernet compute port"] * (not ports)
    if nccl:
        yield "NCCL", f"\n{'':9}".join(f"{name}={value}" for name, value in nccl.env.items()), list(nccl.reasons)
