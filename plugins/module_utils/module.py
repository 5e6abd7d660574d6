"""The frame of every Ansible module here: options in, a step run, changes and diffs out."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .errors import GpunodeError
from .host.changes import Changes
from .host.live import LiveHost
from .values import plain

Options = dict[str, Any]
TOOL_SECONDS = 55.0
DISRUPTION: Options = {"allow_disruption": {"type": "bool", "default": False}}
ORIGIN: Options = {
    "repository": {"type": "str"},
    "key_fingerprint": {"type": "str", "no_log": False},
    "proxy": {"type": "str"},
}


PROXY: Options = {"proxy": ORIGIN["proxy"]}


def picked(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names}


def run_module(argument_spec: Options, step: Callable[[Changes, Options], Mapping[str, Any]]) -> None:
    module = AnsibleModule(argument_spec=argument_spec, supports_check_mode=True)
    os.umask(0o022)  # whatever root's own is, users must be able to read what is installed
    changes = Changes(LiveHost(tool_seconds=TOOL_SECONDS), module.check_mode, module.log)
    try:
        outcome = plain(dict(step(changes, module.params)))
    except GpunodeError as error:
        module.fail_json(msg=str(error), **_account(module, changes))
    module.exit_json(**outcome, **_account(module, changes))


def _account(module: AnsibleModule, changes: Changes) -> dict[str, Any]:
    for warning in changes.warnings:
        module.warn(warning)
    account: dict[str, Any] = {"changed": bool(changes.done), "changes": changes.done, "notes": changes.warnings}
    if module._diff and changes.done:
        account["diff"] = [{"prepared": "".join(f"{change}\n" for change in changes.done)}] + [
            {"before_header": path, "after_header": path, "before": _readable(before), "after": _readable(after)}
            for path, (before, after) in changes.files.items()
        ]
    return account


def _readable(text: str) -> str:
    return text.encode(errors="replace").decode()
