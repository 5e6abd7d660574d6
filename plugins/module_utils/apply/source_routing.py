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

TABLES = [str(number) for number in range(4200, 4456)]  # each is also its rule's priority


def converge(changes: Changes, interfaces: Sequence[str], is_wanted: bool | None) -> list[str]:
    """Returns the ports that need it. A site's own rules and ARP settings stand, where they do the job."""
    shared = {name: state for name, state in _read(changes).items() if name in interfaces} if interfaces else {}
    if not shared:
        return []
    ports = network.roce_ports(network.probe(changes.host))
    addresses = {name: address for name in shared if "." in (address := ports[name].address or "")}
    ours = {rule["src"]: rule["table"] for rule in subnets.rules_of(changes.host) if rule["table"] in TABLES}
    for source, table in ours.items():
        if is_wanted is False or source not in (port.address for port in ports.values()):
            changes.run(["ip", "rule", "delete", "from", source, "table", table])
    if is_wanted is False:
        return []
    free = (table for table in TABLES if table not in ours.values())
    for name, state in shared.items():
        for setting, value in arp_changes(state.arp).items():
            changes.set(f"{subnets.CONF}/{name}/{setting}", str(value))
        if (address := addresses.get(name, "")) and not state.source_routed:
            table, subnet = ours.get(address) or next(free), str(ipaddress.ip_network(state.subnet, strict=False))
            changes.run(["ip", "route", "replace", subnet, "dev", name, "src", address, "table", table])
            if address not in ours:
                changes.run(["ip", "rule", "add", "from", address, "table", table, "priority", table])
    for name, state in () if changes.dry_run else _read(changes).items():
        if name in addresses and not state.source_routed:
            raise ChangeError(f"{name} reads back no route of its own")
    return list(shared)


def _read(changes: Changes) -> dict[str, SharedSubnet]:
    try:
        return subnets.probe(changes.host, network.probe(changes.host))
    except Gap as gap:
        if changes.dry_run:  # the rdma role would have installed ip
            return {}
        raise Refusal(f"the routing rules can't be read: {gap}") from None
