"""Which interface a destination is reached through."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable

from ..facts.network import Route


def default_interface(routes: Iterable[Route]) -> str | None:
    defaults = [route for route in routes if route.destination.endswith("/0")]
    return min(defaults, key=lambda r: (":" in r.destination, r.metric)).interface if defaults else None


def interface_to(routes: Iterable[Route], address: str) -> str | None:
    try:
        target = ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        return None
    networks = ((ipaddress.ip_network(route.destination, strict=False), route) for route in routes)
    matches = [(-network.prefixlen, route.metric, route.interface) for network, route in networks if target in network]
    return min(matches)[2] if matches and not target.is_loopback else None


def interface_in(routes: Iterable[Route], subnet: str) -> str | None:
    wanted = ipaddress.ip_network(subnet)
    attached = [r for r in routes if r.on_link and ipaddress.ip_network(r.destination, strict=False).overlaps(wanted)]
    return min(attached, key=lambda route: (route.metric, route.interface)).interface if attached else None
