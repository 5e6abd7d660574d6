"""DCGM's diagnostic."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..checks.model import FAIL, SKIP, Finding, failed, passed, skipped, warned
from ..host.base import Ran
from ..parsers import dcgm
from .bench import Bench, Unmeasured

SECONDS_OF_LEVEL = {1: 10, 2: 630, 3: 2100, 4: 8100}  # at most, on eight GPUs, by DCGM's manual
REMEDY = "Follow DCGM's advice in the evidence. If it fails again after a reset, send that to the vendor."


def _level(bench: Bench) -> int:
    return bench.options.level or (1 if bench.options.quick else 2)


def seconds(bench: Bench) -> float:
    bench.gpus()
    return SECONDS_OF_LEVEL[_level(bench)]


def run(bench: Bench) -> Iterator[Finding]:
    label, limit = f"level {_level(bench)}", 2 * seconds(bench) + 120
    findings = []
    for finding in verdicts(
        bench, label, bench.run(label, ["dcgmi", "diag", "-r", str(_level(bench)), "-j"], seconds=limit)
    ):
        findings.append(finding)
        yield finding
    ran_on_hardware = any(f.status != SKIP and re.search("memory|pcie|diagnostic", f.subject.lower()) for f in findings)
    if _level(bench) > 1 and not ran_on_hardware and not any(finding.status == FAIL for finding in findings):
        raise Unmeasured("DCGM skipped every test of the hardware", "It may not support this GPU: use the test torch.")


def verdicts(bench: Bench, label: str, ran: Ran) -> Iterator[Finding]:
    outcomes = dcgm.parse(ran.out)
    for test in dict.fromkeys(outcome.test for outcome in outcomes if outcome.status != "error"):
        own = [outcome for outcome in outcomes if outcome.test == test]
        status = min((outcome.status for outcome in own), key=("fail", "warn", "pass", "skip").index)
        gpus = ", ".join(filter(None, (outcome.gpus for outcome in own if outcome.status == status)))
        detail = " ".join(dict.fromkeys(filter(None, (outcome.detail for outcome in own))))[:500]
        message = f"DCGM says {status}" + f" for its GPU {gpus}" * bool(gpus) + f": {detail}" * bool(detail)
        if status in ("fail", "warn"):
            yield (failed if status == "fail" else warned)(test, status, "pass", message, REMEDY)
        else:
            yield passed(test, "pass") if status == "pass" else skipped("DCGM skipped it", test)
    statuses = {outcome.status for outcome in outcomes}
    if errors := [outcome.detail for outcome in outcomes if outcome.status == "error"]:
        raise Unmeasured(f"DCGM could not run: {errors[0][:300]}", "Check that nvidia-dcgm.service runs.")
    if statuses == {"skip"}:
        raise Unmeasured("DCGM skipped every test", "It may not support this GPU: use the test torch.")
    if not outcomes or not (ran.ok or "fail" in statuses):
        raise bench.unreadable(label, ran)
