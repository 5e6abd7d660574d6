"""Gives each of the RoCE ports that share a subnet its own ARP answers and its own route."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence

from ..errors import ChangeError, Refusal
from ..facts.network import SharedSubnet
from ..host.base import Gap
from ..host.changes import Changes
from ..plans.roce import arp_changes
from ..probes import network, subnets

FIRST_TABLE = 4200  # and the rule's priority; a port's place among the managed ones is added


def converge(changes: Changes, interfaces: Sequence[str], is_wanted: bool | None) -> list[str]:
    """Returns the ports that need it. A site's own rules and ARP settings stand, where they do the job."""
    if is_wanted is False or not interfaces:
        return []
    ports = network.roce_ports(network.probe(changes.host))
    shared = {name: state for name, state in _read(changes).items() if name in interfaces}
    for name, state in shared.items():
        for setting, value in arp_changes(state.arp).items():
            changes.set(f"{subnets.CONF}/{name}/{setting}", str(value))
        if not state.source_routed and "." in (address := ports[name].address or ""):
            _route(changes, name, address, state.subnet, str(FIRST_TABLE + interfaces.index(name)))
            if not (changes.dry_run or _read(changes)[name].source_routed):
                raise ChangeError(f"{name} reads back no route of its own")
    return list(shared)


def _read(changes: Changes) -> dict[str, SharedSubnet]:
    try:
        return subnets.probe(changes.host, network.probe(changes.host))
    except Gap as gap:
        if changes.dry_run:  # the rdma role would have installed ip
            return {}
        raise Refusal(f"the routing rules can't be read: {gap}") from None


def _route(changes: Changes, interface: str, address: str, subnet: str, table: str) -> None:
    sources = [rule.get("src") for rule in subnets.rules_of(changes.host) if rule["table"] == table]
    for earlier in (source for source in sources if source != address):
        changes.run(["ip", "rule", "delete", "from", str(earlier), "table", table])
    subnet = str(ipaddress.ip_network(subnet, strict=False))
    changes.run(["ip", "route", "replace", subnet, "dev", interface, "src", address, "table", table])
    if address not in sources:
        changes.run(["ip", "rule", "add", "from", address, "table", table, "priority", table])
