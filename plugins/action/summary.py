from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.endings import FAILING, ending_of
from ..plugin_utils.summary import render


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, options = self.validate_argument_spec(
            {name: {"type": "bool", "default": False} for name in ("provisioned", "rolling")}
        )
        remaining, check_mode = set(task_vars["ansible_play_hosts"]), self._task.check_mode
        endings = {
            host: ending_of(task_vars["hostvars"][host], host in remaining, options["provisioned"], check_mode)
            for host in task_vars["ansible_play_hosts_all"]
        }
        failing = (*FAILING, "reboot pending") if options["rolling"] else FAILING
        text = render(endings)
        # Not as the task's message, which most callbacks would print as one line of JSON.
        Display().display(f"\n{text}\n")
        return {
            "changed": False,
            "text": text,
            "states": {host: ending.state for host, ending in endings.items()},
            "failing": [host for host, ending in endings.items() if ending.state in failing],
        }
