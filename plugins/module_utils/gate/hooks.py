"""What each hook does with its verdict."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping

from ..apply.drain import slurm_name, slurm_node
from ..checks.judge import READY
from ..errors import GpunodeError
from ..facts.launch import Gpu
from ..host.base import Gap
from ..host.changes import Changes
from ..output.machine_formats import gauge, prometheus
from ..probes import launch
from ..records import NamedTuple
from ..spec.model import Gate
from . import slurm
from .measurement import IDLE
from .verdict import ERROR, Verdict, jobs_gpus, short, verdict_of

SCHEDULER_OF = {
    **dict.fromkeys(("health", "prolog", "epilog"), "slurm"),
    "kubernetes": "kubernetes",
    "nhc": "nhc",
    "metrics": None,
    "resume": None,
}
NOTHING, WOULD_DRAIN, REPORTED, FAILED = "none", "report_only", "reported", "failed"


class Outcome(NamedTuple):
    verdict: Verdict
    action: str = NOTHING
    trouble: str = ""  # why the action failed

    def __str__(self) -> str:
        action = f" ({self.action.replace('_', ' ')}{': ' * bool(self.trouble)}{self.trouble})"
        return (
            self.verdict.word
            + f": {self.verdict.reason}" * bool(self.verdict.reason)
            + action * (self.action != NOTHING)
        )


def run(changes: Changes, hook: str, gate: Gate, environment: Mapping[str, str]) -> Outcome:
    is_jobs = hook in ("prolog", "epilog")
    is_quick = is_jobs or hook == "nhc"  # its watchdog gives all checks 30 seconds
    verdict = verdict_of(changes.host, is_quick, jobs_gpus(_gpus(changes), environment) if is_jobs else ())
    name = str(slurm_name(changes.host, "slurm", environment.get("SLURMD_NODENAME")))
    try:
        outcome = _act(changes, hook, gate, verdict, name)
    except GpunodeError as error:
        outcome = Outcome(verdict, FAILED, short(str(error)))
    if gate.textfile_dir:
        try:
            _export(changes, gate.textfile_dir, hook, outcome, is_whole=not is_quick)
        except GpunodeError as error:
            return outcome._replace(trouble=short(str(error)), action=FAILED if hook == "metrics" else outcome.action)
    return outcome


def _gpus(changes: Changes) -> list[Gpu]:
    with contextlib.suppress(Gap):
        return launch.gpus(changes.host, None)
    return []


def _act(changes: Changes, hook: str, gate: Gate, verdict: Verdict, name: str) -> Outcome:
    if verdict.word in gate.drain_on and SCHEDULER_OF[hook]:
        if gate.report_only:
            return Outcome(verdict, WOULD_DRAIN)
        is_slurms = SCHEDULER_OF[hook] == "slurm"
        return Outcome(verdict, slurm.drain(changes, name, verdict.reason, gate) if is_slurms else REPORTED)
    if verdict.word != READY or not (hook == "resume" or (hook == "health" and gate.resume and not gate.report_only)):
        return Outcome(verdict)
    node = slurm_node(changes.host, name)
    if not slurm.is_ours(node):
        return Outcome(verdict, slurm.LEFT if node.is_drained else NOTHING)
    if not node.has_jobs or node.reason.startswith(slurm.MARK + IDLE):
        verdict = verdict_of(changes.host, False, [gpu.address for gpu in _gpus(changes)])
    return Outcome(verdict, slurm.resume(changes, name) if verdict.word == READY else NOTHING)


def _export(changes: Changes, folder: str, hook: str, outcome: Outcome, is_whole: bool) -> None:
    """After a crash the findings stay as they were, and their time tells that they are old."""
    verdict, now = outcome.verdict, int(time.time())
    labels = {"hook": hook, "verdict": verdict.word, "action": outcome.action}
    last = gauge("gpunode_gate_timestamp_seconds", "When a hook last ran, and how that ended.", now, **labels)
    changes.write(f"{folder}/gpunode-{hook}.prom", f"{last}\n")
    if is_whole and verdict.word != ERROR:
        findings = prometheus({"verdict": verdict.word, "findings": verdict.findings})
        when = gauge("gpunode_check_timestamp_seconds", "When the findings were measured.", now)
        changes.write(f"{folder}/gpunode.prom", f"{findings}\n{when}\n")
