"""How one host's run of bios.yml ended."""

from __future__ import annotations

from ..module_utils.output.findings import Json, finding_lines
from ..module_utils.values import printable
from .endings import Ending, facts_in, lines_of


def bios_ending(variables: Json, is_in_play: bool) -> Ending:
    result, failure = variables.get("bios_result", {}), variables.get("gpunode_failure")
    saved = result.get("backup") or variables.get("bios_saved")
    notes = [f"NOTE    the old values are in {saved}"] * bool(saved)
    if failure:
        return Ending("failed", f"at: {failure['task']}", (*lines_of(failure["message"]), *notes))
    if "differences" not in result or not (is_in_play or "bios_before" in variables):
        return Ending("not reached" if is_in_play else "failed", "nothing was changed")
    if not is_in_play:
        return Ending("unreachable", "it did not come back; look at its console", tuple(notes))
    bios, host = result["ansible_facts"]["gpunode_bios"], variables.get("bios_host_result", {})
    values = (
        f"{name} {each['raw'] if each['value'] is None else str(each['value']).lower()}"
        for name, each in bios["settings"].items()
    )
    details = [
        *(f"CHANGE  {difference}" for difference in result["differences"]),
        *(f"LEFT    {name}: {why}" for name, why in result["unsupported"].items()),
        *(f"NOTE    {note}" for note in result["notes"]),
        f"It has: {', '.join(values) or 'none of the settings'}",
        *[f"It has no one attribute for: {', '.join(bios['lacking'])}"] * bool(bios["lacking"]),
    ]
    if "bios_after" in variables:
        is_ready = variables["bios_after"]["check"]["verdict"] == "ready"
        notes += ["NOTE    it fails other checks, as it did before, so it was not resumed"] * (not is_ready)
    elif "check" in host:
        seen = (
            f for f in host["check"]["findings"] if f["check"].startswith("bios.") and f["status"] in ("fail", "warn")
        )
        details += finding_lines(seen, facts_in(host))
    state = "staged" if result["is_staged"] else "differs" if result["differences"] else "as declared"
    headline = " ".join(filter(None, (bios["vendor"], bios["model"]))) + ", powered off" * (not result["is_on"])
    return Ending(state, printable(headline), tuple(map(printable, (*details, *notes))))
