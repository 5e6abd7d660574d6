"""RDMA ports, their quality of service, and routes."""

from __future__ import annotations

from typing import NamedTuple

from ..spec.model import Roce

ETHERNET, INFINIBAND = "Ethernet", "InfiniBand"


class Qos(NamedTuple):
    """A RoCE port's settings. None: this NIC, driver or host has no way to tell or to set it."""

    pfc: tuple[int, ...] | None = None  # the lossless priorities
    dscp: tuple[tuple[int, int], ...] | None = None  # pairs of DSCP and priority
    ecn: tuple[int, ...] | None = None  # the priorities that both send and react to congestion notices
    cnp_dscp: int | None = None
    tos: int | None = None  # RDMA-CM's default


class RoceState(NamedTuple):
    ports: dict[str, Qos]  # by interface
    kept: Roce | None = None  # what the roce role left for each boot to apply


class RdmaPort(NamedTuple):
    device: str
    port: int
    link_layer: str | None
    pci: str | None = None  # None for a software device
    adapter: str | None = None  # MT4129
    firmware: str | None = None
    state: str | None = None
    physical_state: str | None = None
    rate_gbps: float | None = None
    interface: str | None = None
    mtu: int | None = None
    gid_index: int | None = None  # of a routable RoCE v2 address
    nvswitch_management: bool = False
    uppers: tuple[str, ...] = ()  # the interfaces that are stacked on it: VLANs, bonds, bridges
    master: str | None = None  # its bond or bridge

    @property
    def name(self) -> str:
        return f"{self.device}:{self.port}"


class Route(NamedTuple):
    destination: str  # 192.0.2.0/24
    interface: str
    on_link: bool
    metric: int


class Network(NamedTuple):
    rdma_ports: tuple[RdmaPort, ...] = ()
    routes: tuple[Route, ...] = ()
