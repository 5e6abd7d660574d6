"""What a check is, and the words that it answers in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ..facts.node import Facts
from ..spec.model import Spec

T = TypeVar("T")
PASS, WARN, FAIL, UNKNOWN, SKIP = "pass", "warn", "fail", "unknown", "skip"
HOST = "host"  # the subject of what is about no single part


class Finding(NamedTuple):
    status: str
    subject: str
    observed: str | None = None
    expected: str | None = None
    message: str = ""
    remedy: str | None = None
    needs_reboot: bool = False  # a reboot is all that it takes
    blocks: bool = True  # provisioning; only ever true of a failure of a check that blocks
    waived: bool = False
    check: str = ""


Judge = Callable[[Facts, Spec], Iterable[Finding]]


class Check(NamedTuple):
    id: str
    judge: Judge
    measures: str
    matters: str
    advice: bool = False  # it never fails, unless the spec raises it
    blocks: bool = False  # provisioning can't mend its failure, and so does not start


def check(id: str, measures: str, matters: str, advice: bool = False, blocks: bool = False) -> Callable[[Judge], Check]:
    return lambda judge: Check(id, judge, measures, matters, advice, blocks)


class Unread(Exception):
    """A section of the facts that the check needs is missing. Its argument is the section's name."""


def need(section: T | None, name: str) -> T:
    if section is None:
        raise Unread(name)
    return section


def passed(subject: str, observed: str, expected: str | None = None) -> Finding:
    return Finding(PASS, subject, observed, expected, observed)


def warned(subject: str, observed: str, expected: str, message: str, remedy: str) -> Finding:
    return Finding(WARN, subject, observed, expected, message, remedy)


def failed(subject: str, observed: str, expected: str, message: str, remedy: str) -> Finding:
    return Finding(FAIL, subject, observed, expected, message, remedy)


def skipped(why: str, subject: str = HOST) -> Finding:
    return Finding(SKIP, subject, message=why)


def unread(facts: Facts, subject: str, what: str) -> Finding:
    """One reading is missing."""
    remedy = "Look at why this reading is missing, and run the check again."
    return Finding(UNKNOWN, subject, message=f"{what} could not be read", remedy=_root_or(facts, remedy))


def gap(facts: Facts, section: str) -> Finding:
    """A whole section is missing."""
    why = facts.gaps.get(section, "not read")
    remedy = "Install that tool." if why.endswith("not installed") else _root_or(facts, "Mend that, and check again.")
    return Finding(UNKNOWN, HOST, message=f"not measured: {why}", remedy=remedy)


def _root_or(facts: Facts, remedy: str) -> str:
    return remedy if facts.system.privileged else "Run as root."
