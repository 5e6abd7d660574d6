"""Keeps a run's report in a folder on the controller."""

from __future__ import annotations

import json
import time
from pathlib import Path
from urllib.parse import quote

from ..module_utils.fleet import page, text
from ..module_utils.fleet.report import Report
from ..module_utils.output.findings import Json


def keep_result(folder: Path, result: Json) -> None:
    _write(folder / "hosts" / f"{quote(result['host'], safe='')}.json", json.dumps(result))


def keep_report(folder: Path, report: Report) -> Path:
    """Returns the page."""
    _write(folder / "report.json", json.dumps(report.as_json(), indent=2))
    _write(folder / "report.xml", text.junit(report))
    _write(folder / "report.html", page.render(report, time.strftime("%Y-%m-%d %H:%M %Z")))
    return folder / "report.html"


def _write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(content + "\n", encoding="utf-8")
    draft.replace(path)
