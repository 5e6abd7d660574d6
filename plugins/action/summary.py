from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.fleet.members import member_of
from ..module_utils.fleet.report import report_of
from ..module_utils.fleet.text import comparison
from ..plugin_utils.acceptance import as_preflights
from ..plugin_utils.bios_ending import bios_ending
from ..plugin_utils.endings import FAILING, ending_of, result_of
from ..plugin_utils.report_files import keep
from ..plugin_utils.summary import ignored_variables, render

OPTIONS = {
    **{name: {"type": "bool", "default": False} for name in ("provisioned", "rolling", "accepting", "of_bios")},
    "report_dir": {"type": "path"},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, options = self.validate_argument_spec(OPTIONS)
        try:
            return self._summarise(task_vars, **options)
        except OSError as error:
            raise AnsibleActionFail(f"the report cannot be kept in {options['report_dir']}: {error.strerror}") from None

    def _summarise(
        self, task_vars: Any, provisioned: bool, rolling: bool, accepting: bool, of_bios: bool, report_dir: str | None
    ) -> dict[str, Any]:
        remaining, endings, results = set(task_vars["ansible_play_hosts"]), {}, []
        # Results hold no templates, and looking for some would take longer than all the rest.
        hosts = {host: task_vars["hostvars"].raw_get(host) for host in task_vars["ansible_play_hosts_all"]}
        for host, variables in (as_preflights(hosts) if accepting else hosts).items():
            if of_bios:
                endings[host] = bios_ending(variables, host in remaining)
                continue
            endings[host] = ending_of(variables, host in remaining, provisioned, self._task.check_mode)
            # Between batches the hosts are meant to differ.
            if not rolling:
                results.append(result_of(host, variables, endings[host]))
        report = report_of([member_of(result) for result in results])
        parts = [render(endings), "\n".join(ignored_variables(hosts))]
        if len(results) > 1 and report.groups:
            parts.append("\n".join(comparison(report, with_drafts="gpunode_expect" not in task_vars)))
        text = "\n\n".join(filter(None, parts))
        # Not as the task's message, which most callbacks would print as one line of JSON.
        Display().display(f"\n{text}\n")
        if report_dir and results:
            Display().display(f"The report is in {keep(Path(report_dir), report, results)}\n")
        failing = (*FAILING, "reboot pending") if rolling else FAILING
        return {
            "changed": False,
            "text": text,
            "states": {host: ending.state for host, ending in endings.items()},
            "failing": [host for host, ending in endings.items() if ending.state in failing],
        }
