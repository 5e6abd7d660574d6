"""The outcomes that the transfer services leave."""

from __future__ import annotations

import json

from ..facts.transfers import FOLDER, FORMAT, Outcome, outcome_file
from ..host.base import Host


def probe(host: Host) -> dict[str, Outcome]:
    return {name: outcome for name in host.names(FOLDER) if (outcome := outcome_of(host, name))}


def outcome_of(host: Host, name: str) -> Outcome | None:
    """The file is an ordinary user's, so nothing in it is taken on trust."""
    try:
        stored = json.loads(host.text(outcome_file(name)) or "")
        began, succeeded = int(stored["began"]), stored["succeeded"] and int(stored["succeeded"])
        error, summary = (str(stored[key])[:500] if stored[key] else None for key in ("error", "summary"))
        age = int(host.identity().now - (succeeded or began))
        outcome = Outcome(str(stored["source"]), str(stored["destination"]), began, succeeded or None, error, summary)
        waiting = {name[:500]: int(since) for name, since in list(stored.get("waiting", {}).items())[:20]}
        return outcome._replace(age=age, waiting=waiting) if stored["format"] == FORMAT else None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return None
