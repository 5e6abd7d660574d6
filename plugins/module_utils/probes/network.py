"""RDMA ports and routes."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from ..facts.network import ETHERNET, Network, RdmaPort, Route
from ..facts.pci import address_key
from ..host.base import Host
from ..values import integer, leading_number
from .pci import locate

RDMA, NET = "/sys/class/infiniband", "/sys/class/net"
GIDS_SEARCHED = 16  # of 255 slots, which fill from the front


def probe(host: Host) -> Network:
    ports = [port for device in host.names(RDMA) for port in _ports(host, device)]
    ports.sort(key=lambda port: (address_key(port.pci or ""), len(port.device), port.device, port.port))
    return Network(tuple(ports), (*_ipv4_routes(host), *_ipv6_routes(host)))


def roce_ports(network: Network) -> dict[str, RdmaPort]:
    return {port.interface: port for port in network.rdma_ports if port.link_layer == ETHERNET and port.interface}


def _ports(host: Host, device: str) -> Iterator[RdmaPort]:
    folder = f"{RDMA}/{device}"
    if host.link(f"{folder}/device/physfn"):
        return
    _, addresses = locate(host.link(folder))
    for number in filter(None, map(integer, host.names(f"{folder}/ports"))):
        files = f"{folder}/ports/{number}"
        link_layer = host.text(f"{files}/link_layer")
        interface = _interface(host, folder, number)
        gid_index, address = _routable_gid(host, files) if link_layer == ETHERNET else (None, None)
        yield RdmaPort(
            device,
            number,
            link_layer,
            pci=addresses[-1] if addresses else None,
            adapter=host.text(f"{folder}/hca_type"),
            firmware=host.text(f"{folder}/fw_ver"),
            state=_state(host.text(f"{files}/state")),
            physical_state=_state(host.text(f"{files}/phys_state")),
            rate_gbps=leading_number(host.text(f"{files}/rate")),
            interface=interface,
            mtu=host.number(f"{NET}/{interface}/mtu") if interface else None,
            gid_index=gid_index,
            nvswitch_management=link_layer != ETHERNET and b"SW_MNG" in (host.read(f"{folder}/device/vpd") or b""),
            uppers=tuple(_uppers(host, interface)) if interface else (),
            master=host.link_name(f"{NET}/{interface}/master") if interface else None,
            address=address,
        )


def _state(text: str | None) -> str | None:
    """The ACTIVE of "4: ACTIVE"."""
    return text.rpartition(": ")[2] if text else None


def _interface(host: Host, folder: str, port: int) -> str | None:
    """The physical interface: a GID can name a VLAN instead, and a port that is down may have no GID."""
    for name in host.names(f"{folder}/device/net"):
        if (host.number(f"{NET}/{name}/dev_port") or 0) == port - 1:
            return name
    return host.text(f"{folder}/parent") or host.text(f"{folder}/ports/{port}/gid_attrs/ndevs/0")


def _uppers(host: Host, interface: str, depth: int = 4) -> Iterator[str]:
    for name in host.names(f"{NET}/{interface}") if depth else ():
        if name.startswith("upper_"):
            yield name[6:]
            yield from _uppers(host, name[6:], depth - 1)


def _routable_gid(host: Host, files: str) -> tuple[int | None, str | None]:
    """Its index and its address: IPv4 where there is one, as NCCL chooses."""
    found: tuple[int | None, str | None] = None, None
    for index in range(GIDS_SEARCHED):
        if host.text(f"{files}/gid_attrs/types/{index}") == "RoCE v2":
            gid = ipaddress.IPv6Address(integer((host.text(f"{files}/gids/{index}") or "").replace(":", ""), 16) or 0)
            if gid.ipv4_mapped:
                return index, str(gid.ipv4_mapped)
            if found[0] is None and not (gid.is_link_local or gid.is_unspecified):
                found = index, str(gid)
    return found


def _ipv4_routes(host: Host) -> Iterator[Route]:
    for row in map(str.split, (host.text("/proc/net/route") or "").splitlines()[1:]):
        try:
            address, mask = (ipaddress.IPv4Address(bytes.fromhex(row[column])[::-1]) for column in (1, 7))
            yield Route(f"{address}/{bin(int(mask)).count('1')}", row[0], int(row[2], 16) == 0, int(row[6]))
        except (ValueError, IndexError):
            continue


def _ipv6_routes(host: Host) -> Iterator[Route]:
    for row in map(str.split, (host.text("/proc/net/ipv6_route") or "").splitlines()):
        try:
            if row[9] != "lo" and row[1] != "80" and not row[0].startswith(("fe80", "ff")):
                destination = f"{ipaddress.IPv6Address(int(row[0], 16))}/{int(row[1], 16)}"
                yield Route(destination, row[9], int(row[4], 16) == 0, int(row[5], 16))
        except (ValueError, IndexError):
            continue
