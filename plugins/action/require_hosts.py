from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils.report_files import why_unwritable

OPTIONS = {"matched": {"type": "list", "elements": "str", "required": True}}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, options = self.validate_argument_spec(OPTIONS)
        # A play's `hosts` and `serial` are read before it has a host, so they see nothing of the inventory's.
        of_play = self._task.get_variable_manager().get_vars(play=self._task.get_play())
        pattern = self._templar.template(of_play.get("gpunode_hosts", "gpu_nodes"))
        hostvars, in_run = task_vars["hostvars"], set(task_vars["ansible_play_hosts_all"])
        if "gpunode_hosts" not in of_play:
            for host in task_vars["ansible_play_hosts_all"]:
                if hostvars.raw_get(host).get("gpunode_hosts", pattern) != pattern:
                    raise AnsibleActionFail(f"{host}: gpunode_hosts has no effect in an inventory. Give it with -e.")
        first = next((host for host in options["matched"] if host in in_run), None)
        if first is None:
            raise AnsibleActionFail(
                f'No host matches "{pattern}" (and --limit, if one was given). Name an inventory that has that group '
                "with -i, or another group with -e gpunode_hosts=GROUP. Ansible can't read an INI file that starts "
                "with a byte order mark."
            )
        if (folder := hostvars[first].get("gpunode_report_dir")) and (why := why_unwritable(str(folder))):
            raise AnsibleActionFail(f"gpunode_report_dir: {why}")
        if "gpunode_batch" in hostvars[first] and "gpunode_batch" not in of_play:
            self._display.warning("gpunode_batch has no effect in an inventory. Give it with -e.")
        return {"changed": False}
