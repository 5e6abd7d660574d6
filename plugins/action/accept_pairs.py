from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.acceptance import pairs_of

OPTIONS = {"tests": {"type": "list", "elements": "str", "default": []}, "mpi": {"type": "bool", "default": False}}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, options = self.validate_argument_spec(OPTIONS)
        possible = ["rdma", "nccl"] if options["mpi"] else ["rdma"]
        tests = [name for name in possible if name in options["tests"] or not options["tests"]]
        hosts = {host: task_vars["hostvars"][host] for host in task_vars["ansible_play_hosts"]}
        pairs = pairs_of({host: own for host, own in hosts.items() if tests and "gpunode_failure" not in own})
        addresses = {
            server: hosts[server].get("accept_address", hosts[server].get("ansible_host", server))
            for server in pairs.values()
        }
        return {"changed": False, "servers": pairs, "addresses": addresses, "tests": tests}
