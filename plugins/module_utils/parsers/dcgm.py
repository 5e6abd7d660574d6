"""The output of `dcgmi diag`, as JSON or as a table. DCGM 4's JSON follows its source, NvvsJsonStrings.h."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from ..records import Any, NamedTuple


class Outcome(NamedTuple):
    test: str
    status: str  # pass, fail, warn, skip; or error, where the diagnostic itself could not run
    gpus: str = ""  # by DCGM's numbers
    detail: str = ""


def parse(text: str) -> list[Outcome]:
    try:
        report = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
        return list(_from_json(report))
    except (ValueError, LookupError, TypeError, AttributeError):
        return _from_table(text)


def _from_json(report: Any) -> Iterator[Outcome]:
    diagnostic = report.get("DCGM Diagnostic") or report.get("DCGM GPU Diagnostic") or report
    if error := diagnostic.get("runtime_error") or report.get("runtime_error"):
        yield Outcome("DCGM", "error", detail=str(error))
    for test in (test for category in diagnostic.get("test_categories", ()) for test in category["tests"]):
        for result in (*test.get("results", ()), *filter(None, [test.get("test_summary")])):
            gpus = next((result[key] for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), "")
            warnings = result.get("warnings", [])
            texts = (
                [warnings]
                if isinstance(warnings, str)
                else [w if isinstance(w, str) else w["warning"] for w in warnings]
            )
            yield Outcome(test["name"], _status(result["status"]), str(gpus), " ".join(texts))


def _status(word: str) -> str:
    return word.lower() if word.lower() in ("pass", "fail", "warn") else "skip"


def _from_table(text: str) -> list[Outcome]:
    outcomes: list[Outcome] = []
    test, is_detail = "DCGM", False
    for name, cell in re.findall(r"(?m)^ *\| (.*?) *\| (.*?) *\| *$", text):
        if verdict := re.fullmatch(r"(?:GPU ?([0-9]+): )?(Pass|Fail|Warn|Skip)(?: - (?:All|GPUs?: (.*)))?", cell):
            test, is_detail = name or test, False
            outcomes.append(Outcome(test, _status(verdict[2]), verdict[1] or verdict[3] or ""))
        elif is_detail := name.startswith(("Error", "Warning")) or (is_detail and not name):
            if name == "Error" and not (outcomes and outcomes[-1].status == "fail"):
                outcomes.append(Outcome(test, "fail"))
            if outcomes:
                outcomes[-1] = outcomes[-1]._replace(detail=f"{outcomes[-1].detail} {cell.strip()}".strip())
    return outcomes
