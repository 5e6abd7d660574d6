"""Holds a host's variables against all the roles' argument specs at once.

Ansible does so for each role only as it starts, which is after earlier roles have changed the host.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils.errors import InputError

ROLES = Path(__file__).parents[2] / "roles"
OF_PLAYBOOKS = ("gpunode_hosts", "gpunode_batch", "gpunode_report_dir")
# What the tasks leave on a host, besides each NAME_result.
OF_TASKS = (
    *("gpunode_failure", "gpunode_summary", "gpunode_bios"),
    *("accept_estimate", "accept_chosen", "accept_trial", "accept_trials"),
    *("bios_planned", "bios_before", "bios_after", "bios_saved", "bios_resumable"),
)
FORMS = {"bool": "true or false", "int": "a whole number"}


@cache
def options() -> dict[str, dict[str, Any]]:
    specs = (yaml_load(path.read_text())["argument_specs"] for path in ROLES.glob("*/meta/argument_specs.yml"))
    return {
        **{name: {"type": "raw"} for name in OF_PLAYBOOKS},
        **{name: option for spec in specs for name, option in spec["main"]["options"].items()},
    }


def form_of(name: str) -> str | None:
    """None for free text, which may be a secret, or a template that only its own role can fill in."""
    option = options()[name]
    if "choices" in option:
        return f"{'any' if option['type'] == 'list' else 'one'} of {', '.join(option['choices'])}"
    return FORMS.get(option["type"])


def refuse_bad_values(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if ArgumentSpecValidator({name: {**options()[name], "required": False}}).validate({name: value}).error_messages:
            problem = "is empty: give it a value, or leave it out"
            raise InputError(f"{name}: {problem if value is None else f'must be {form_of(name)}, not {value!r}'}")


def refuse_misspellings(names: Iterable[str]) -> None:
    """Only near misses: other people's roles use these prefixes too."""
    for name in _unknown(names, tuple({known[:3] for known in options()})):
        alike = [known for known in options() if abs(len(known) - len(name)) <= 2]
        for nearest in difflib.get_close_matches(name, alike, n=1, cutoff=0.87):
            raise InputError(f"{name} is no variable of gpunode's; did you mean {nearest}?")


def strangers(names: Iterable[str]) -> Iterator[str]:
    """The names that have one of gpunode's prefixes, and mean nothing to it."""
    return _unknown(names, _prefixes())


def ignored(name: str) -> str:
    prefix = next(each for each in _prefixes() if name.startswith(each))
    ends = [known.removeprefix(prefix) for known in options() if known.startswith(prefix)]
    hints = (
        f"; did you mean {prefix}{end}?" for end in difflib.get_close_matches(name.removeprefix(prefix), ends, n=1)
    )
    return f"{name} is no variable of gpunode's, and was ignored{''.join(hints)}"


@cache
def _prefixes() -> tuple[str, ...]:
    return ("gpunode_", *sorted(f"{role.name}_" for role in ROLES.iterdir()))


def _unknown(names: Iterable[str], prefixes: tuple[str, ...]) -> Iterator[str]:
    suspects = (name for name in names if name.startswith(prefixes) and not name.endswith("_result"))
    return (name for name in suspects if name not in options() and name not in OF_TASKS)
