"""A check's result for Prometheus and for CI servers."""

from __future__ import annotations

from collections.abc import Iterable

from ..values import printable
from .findings import Json, render

VERDICTS = ("ready", "not_ready", "undecided")


def prometheus(result: Json) -> str:
    findings = dict.fromkeys((f["check"], f["subject"], f["status"]) for f in result["findings"])
    return "\n".join(
        [
            "# HELP gpunode_verdict 1 for the node's verdict, 0 for the others.",
            "# TYPE gpunode_verdict gauge",
            *(f'gpunode_verdict{{verdict="{name}"}} {int(name == result["verdict"])}' for name in VERDICTS),
            "# HELP gpunode_finding 1 for the status of a check on a part.",
            "# TYPE gpunode_finding gauge",
            *(
                f'gpunode_finding{{check="{check}",subject="{_label(subject)}",status="{status}"}} 1'
                for check, subject, status in findings
            ),
        ]
    )


def gauge(name: str, meaning: str, value: float, **labels: str) -> str:
    listed = ",".join(f'{key}="{_label(text)}"' for key, text in labels.items())
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{name}{f'{{{listed}}}' * bool(listed)} {value}"


def _label(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def junit(results: Iterable[Json]) -> str:
    from xml.etree import ElementTree

    suites = ElementTree.Element("testsuites", name="gpunode")
    for result in results:
        # An unknown is an error only where it left the verdict open.
        tags = {
            "fail": "failure",
            "skip": "skipped",
            "unknown": "error" if result["verdict"] == "undecided" else "skipped",
        }
        outcomes = [tags.get(finding["status"]) for finding in result["findings"]]
        counts = {name: str(outcomes.count(tag)) for name, tag in (("failures", "failure"), ("errors", "error"))}
        counts.update(skipped=str(outcomes.count("skipped")), tests=str(len(outcomes)))
        suite = ElementTree.SubElement(suites, "testsuite", counts, name=printable(result["host"] or "host"))
        for finding, tag in zip(result["findings"], outcomes):
            case = ElementTree.SubElement(
                suite, "testcase", classname=printable(finding["check"]), name=printable(finding["subject"])
            )
            if tag:
                ElementTree.SubElement(case, tag, message=printable(finding["message"])).text = printable(
                    finding["remedy"] or ""
                )
            elif finding["status"] == "warn":
                ElementTree.SubElement(case, "system-out").text = printable(f"warning: {finding['message']}")
        if "facts" in result:
            ElementTree.SubElement(suite, "system-out").text = render(result)
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, encoding="unicode")
