"""The driver's fault reports in this boot's kernel log."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.gpu import Event
from ..facts.node import Facts
from ..knowledge import xids
from ..spec.model import Spec
from .gpu_status import RESET, need_driver
from .model import HOST, Finding, check, failed, need, passed, warned

POWER_CYCLE = (
    "Drain the node and power-cycle it. If it happens again, check the GPU's seating and power, or have it replaced."
)
REMEDIES = {
    xids.RESET: f"{RESET} A driver too old to log its resets clears this at a reboot.",
    xids.REBOOT: POWER_CYCLE,
    xids.HARDWARE: "Drain the node. Check the GPU's power cables (Xid 54), or have it replaced (Xid 64).",
}


def class_of(event: Event) -> str:
    """What the line says of itself goes before the table. A code that the table lacks is worth a look."""
    if event.fatal is not None:
        return xids.RESET if event.fatal else xids.WATCH
    return xids.CLASS_OF.get(event.code or 0, xids.WATCH)


def fatal_events(facts: Facts) -> list[Event]:
    events = [event for event in facts.kernel_log or () if event.kind in ("xid", "sxid")]
    return [event for event in events if class_of(event) in REMEDIES and not is_cured(facts, event)]


def is_cured(facts: Facts, event: Event) -> bool:
    """Only on evidence of a reset: a GPU that merely answers may be as broken as it was."""
    if class_of(event) == xids.HARDWARE:
        return False
    gpu = facts.smi.gpu(event.address) if facts.smi else None
    if event.reset_since or gpu is None:
        return event.reset_since
    # The driver asked for a recovery, and no longer does.
    requests = [e for e in facts.kernel_log or () if (e.address, e.code) == (event.address, xids.RECOVERY_ACTION)]
    is_recovered = any(request.line > event.line or request is event for request in requests) and gpu.recovery == "None"
    is_cleared = gpu.ecc.uncorrectable == 0 and gpu.repair_pending is False and not {"ecc", "repair"} & set(gpu.errors)
    return is_recovered or (event.code in (*xids.MEMORY_ERRORS, 63) and is_cleared)


@check(
    "gpu.xid",
    measures="This boot's Xids and SXids, by NVIDIA's classes. Those that need a reset, a reboot or a repair fail, "
    "until the log or the driver shows a reset. A program's own faults pass. A code that gpunode does not know warns.",
    matters="The kernel log is often the only place where a failing GPU or NVSwitch says so.",
)
def xid(facts: Facts, spec: Spec) -> Iterator[Finding]:
    if facts.kernel_log is None:
        need_driver(facts)
    events = [event for event in need(facts.kernel_log, "kernel_log") if event.kind in ("xid", "sxid")]
    if not events:
        yield passed(HOST, "no Xid in the log")
    for event in events:
        kind, name = class_of(event), f"{'SXid' if event.kind == 'sxid' else 'Xid'} {event.code}"
        meaning = (
            xids.MEANINGS.get(event.code or 0, event.text)
            if event.kind == "xid"
            else f"a {'fatal' if event.fatal else 'non-fatal'} NVSwitch error"
        )
        message = name + (f" ({event.times} times)" if event.times > 1 else "") + f": {meaning}"
        if kind in (xids.APPLICATION, xids.HARMLESS):
            yield passed(event.address, name)._replace(message=f"{message}; no fault of the node's")
        elif is_cured(facts, event):
            yield passed(event.address, name)._replace(message=f"{message}; it has been reset since")
        elif kind == xids.WATCH:
            yield warned(
                event.address,
                name,
                "none",
                message,
                "Look it up in NVIDIA's Xid catalogue, and watch whether it repeats.",
            )
        else:
            remedy = (
                "Drain the node and reboot it, which resets the whole fabric."
                if event.kind == "sxid"
                else REMEDIES[kind]
            )
            yield failed(event.address, name, "none", message, remedy)


CHECKS = (xid,)
