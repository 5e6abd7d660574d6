"""Every check, in the order of a report."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..errors import InputError
from ..spec.model import Spec
from ..spec.schema import Invalid, suggestion
from . import bios, fabric, gpu_presence, links, stack, storage
from .model import Check

CHECKS = {check.id: check for module in (bios, links, gpu_presence, stack, storage, fabric) for check in module.CHECKS}


def select(patterns: Iterable[str]) -> list[Check]:
    """By id, by family (`pcie`) or by glob (`pcie.*`)."""
    chosen = {id for pattern in patterns for id in matching(pattern)}
    return [check for check in CHECKS.values() if check.id in chosen]


def matching(pattern: str) -> list[str]:
    ids = [id for id in CHECKS if fnmatchcase(id, pattern) or id.startswith(f"{pattern}.")]
    if not ids:
        raise InputError(f"there is no check {pattern!r}; {suggestion(pattern, CHECKS)}")
    return ids


def validate(spec: Spec) -> Spec:
    """A misspelt id would otherwise do nothing, silently."""
    named: list[tuple[tuple[str | int, ...], str]] = [(("severity",), id) for id in spec.severity]
    named += [(("waivers", index, "check"), waiver.check) for index, waiver in enumerate(spec.waivers)]
    for path, id in named:
        if id not in CHECKS:
            raise Invalid(f"there is no check {id!r}; {suggestion(id, CHECKS)}", path)
    return spec
