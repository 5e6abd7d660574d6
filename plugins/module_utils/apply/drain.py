"""Takes a node out of Slurm's service and back, and waits for its work to end."""

from __future__ import annotations

import re
import time

from ..errors import ChangeError, Refusal
from ..host.base import Host
from ..host.changes import Changes
from ..host.process import find_tool
from ..probes.activity import gpu_users
from ..records import NamedTuple

MARK = "gpunode: "  # what our reasons start with
POLL_SECONDS = 5


class Node(NamedTuple):
    states: frozenset[str]
    reason: str

    @property
    def is_drained(self) -> bool:
        """A node that is only down may return to service by itself."""
        return bool(self.states & {"DRAIN", "FAIL"})

    @property
    def has_jobs(self) -> bool:
        return bool(self.states & {"ALLOCATED", "MIXED", "COMPLETING"})


def slurm_name(host: Host, scheduler: str, name: str | None) -> str | None:
    """None where there is no Slurm."""
    if scheduler == "none" or (scheduler == "auto" and not find_tool("scontrol")):
        return None
    return name or (host.text("/proc/sys/kernel/hostname") or "").partition(".")[0]


def slurm_node(host: Host, name: str) -> Node:
    ran = host.run("scontrol", "show", "node", name)
    state, reason = re.search(r"\bState=(\S+)", ran.out), re.search(r"^ *Reason=(.*)", ran.out, re.MULTILINE)
    if not (ran.ok and state):
        raise Refusal(f"Slurm can't tell the state of node {name}: {ran.complaint}")
    return Node(frozenset(re.findall("[A-Z_]+", state[1])), re.sub(r" \[[^[]*\]$", "", reason[1]) if reason else "")


def drain(changes: Changes, name: str | None, reason: str, seconds: int, wait_for_gpus: bool) -> None:
    """A node that is out already keeps its administrator's reason."""
    host, deadline = changes.host, time.monotonic() + seconds
    if name and not (node := slurm_node(host, name)).is_drained:
        changes.run(["scontrol", "update", f"NodeName={name}", "State=DRAIN", f"Reason={node.reason or MARK + reason}"])
    while not changes.dry_run:
        work = ["Slurm jobs"] * bool(name and slurm_node(host, name).has_jobs) + [
            str(user) for user in gpu_users(host)
        ][: 3 * wait_for_gpus]
        if not work:
            return
        if time.monotonic() > deadline:
            raise ChangeError(
                f"after {seconds} s it is still busy with {', '.join(work)}. It stays drained, and is otherwise "
                "unchanged"
            )
        time.sleep(min(POLL_SECONDS, seconds))


def resume(changes: Changes, name: str | None, reason: str) -> None:
    """Only what gpunode drained for this reason."""
    if name and (node := slurm_node(changes.host, name)).is_drained and node.reason == MARK + reason:
        changes.run(["scontrol", "update", f"NodeName={name}", "State=RESUME"])
