"""What a check is, and the words that it answers in."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..facts.node import NOT_RECORDED, Facts
from ..plans.isolation import IN_A_GUEST
from ..records import NamedTuple, TypeVar

T = TypeVar("T")
PASS, WARN, FAIL, UNKNOWN, SKIP = "pass", "warn", "fail", "unknown", "skip"
HOST = "host"  # the subject of what is about no single part
NOT_COVERED = "the files don't cover this"
AS_ROOT = "Run as root, who can read it."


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


# It takes facts and spec. Its keyword-only parameters are its thresholds, which the spec can set.
Judge = Callable[..., Iterable[Finding]]


class Check(NamedTuple):
    id: str
    judge: Judge
    measures: str
    matters: str
    advice: bool = False  # it never fails, unless the spec raises it
    setting: str | None = None  # where the BIOS usually has it

    @property
    def blocks(self) -> bool:
        """Whether its failure stops provisioning, which can't mend the hardware or the BIOS."""
        return self.id == "gpu.count" or self.id.startswith(("bios.", "pcie.", "memory."))

    @property
    def thresholds(self) -> dict[str, float]:
        return dict(self.judge.__kwdefaults__ or {})


def check(
    id: str, measures: str, matters: str, advice: bool = False, setting: str | None = None
) -> Callable[[Judge], Check]:
    return lambda judge: Check(id, judge, measures, matters, advice, setting)


class Unread(Exception):
    """A section of the facts that the check needs is missing. Its argument is the section's name."""


class Inapplicable(Exception):
    """The check does not apply to this machine. Its text says why."""


def need(section: T | None, name: str) -> T:
    if section is None:
        raise Unread(name)
    return section


def need_all(facts: Facts, what: str) -> None:
    """For a check that is about to conclude something from what is absent."""
    if not facts.lists_all(what):
        raise Unread(what)


def need_bare_metal(facts: Facts) -> None:
    if facts.system.virtual:
        raise Inapplicable(IN_A_GUEST)


def passed(subject: str, observed: str, expected: str | None = None) -> Finding:
    return Finding(PASS, subject, observed, expected, observed)


def warned(subject: str, observed: str, expected: str, message: str, remedy: str) -> Finding:
    return Finding(WARN, subject, observed, expected, message, remedy)


def failed(subject: str, observed: str, expected: str, message: str, remedy: str) -> Finding:
    return Finding(FAIL, subject, observed, expected, message, remedy)


def skipped(why: str, subject: str = HOST) -> Finding:
    return Finding(SKIP, subject, message=why)


def errored(subject: str, message: str, remedy: str) -> Finding:
    """It was asked, and gave no usable answer."""
    return Finding(UNKNOWN, subject, message=message, remedy=remedy)


def unread(facts: Facts, subject: str, what: str) -> Finding:
    """One reading is missing."""
    if facts.excerpt:
        return skipped(NOT_COVERED, subject)
    remedy = "Find out why, and check again." if facts.system.privileged else AS_ROOT
    return errored(subject, f"{what} could not be read", remedy)


def gap(facts: Facts, section: str) -> Finding:
    """A whole section is missing."""
    why = facts.gaps.get(section)
    if why is None:
        return unread(facts, HOST, f"the {section} facts")
    if why == NOT_RECORDED:
        return skipped(NOT_COVERED)
    if why.endswith("not installed"):
        remedy = "Install that tool, or turn the check off in the spec."
    elif "no answer in" in why:
        remedy = "If it is only slow, give it a longer --deadline."
    else:
        remedy = "Mend that, and check again." if facts.system.privileged else AS_ROOT
    return errored(HOST, f"not measured: {why}", remedy)


def worst(findings: Iterable[Finding]) -> Finding:
    return min(findings, key=lambda finding: (FAIL, UNKNOWN, WARN, PASS, SKIP).index(finding.status))
