"""How the copies to and from shared storage last went."""

from __future__ import annotations

from ..records import NamedTuple

FORMAT = 1
FOLDER = "/var/lib/gpunode/transfers"


class Outcome(NamedTuple):
    """It is stored as it is, with a format number."""

    source: str
    destination: str
    began: int  # the first attempt, in seconds since 1970
    succeeded: int | None = None  # the start of the last attempt that did; all that was ready by then is copied
    error: str | None = None  # the last attempt's
    summary: str | None = None
    waiting: dict[str, int] = {}  # noqa: RUF012 (large files that every pass since then has found unfinished)
    age: int = 0  # seconds from the last success, or else from the first attempt, until it was read


def outcome_file(name: str) -> str:
    return f"{FOLDER}/{name}/outcome.json"
