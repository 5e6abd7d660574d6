"""RoCE quality of service: PFC and the DSCP map from `dcb`, the rest from the driver's files."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..errors import InputError
from ..facts.network import ETHERNET, Qos, RdmaPort, RoceState
from ..host.base import Gap, Host
from ..spec.model import Roce
from ..spec.parse import spec_from_text
from . import network

KEPT = "/etc/gpunode/roce.json"
RDMA_CM = "/sys/kernel/config/rdma_cm"


class Files(NamedTuple):
    """Where a port's settings are. The `ecn` tree comes only with NVIDIA's OFED or DOCA driver."""

    port: RdmaPort

    def ecn(self, priority: int) -> list[str]:
        return [f"{network.NET}/{self.port.interface}/ecn/roce_{end}/enable/{priority}" for end in ("np", "rp")]

    def cnp_dscp(self) -> list[str]:
        """Alternatives: the vendor driver's file, and the inbox driver's."""
        return [
            f"{network.NET}/{self.port.interface}/ecn/roce_np/cnp_dscp",
            f"/sys/kernel/debug/mlx5/{self.port.pci}/cc_params/np_cnp_dscp",
        ]

    def tos(self) -> str:
        return f"{RDMA_CM}/{self.port.device}/ports/{self.port.port}/default_roce_tos"


def probe(host: Host) -> RoceState:
    ports = [port for port in network.probe(host).rdma_ports if port.link_layer == ETHERNET]
    return RoceState({port.interface: qos_of(host, port) for port in ports if port.interface}, _kept(host))


def qos_of(host: Host, port: RdmaPort) -> Qos:
    files = Files(port)
    pfc = _dcb(host, "pfc", port).get("prio_pfc")
    # From iproute2 6.5 each pair has a third item.
    dscp = None if pfc is None else sorted((row[0], row[1]) for row in _dcb(host, "app", port).get("dscp_prio", []))
    ecn = [[host.number(path) for path in files.ecn(priority)] for priority in range(8)]
    tos = host.number(files.tos())
    return Qos(
        pfc=None if pfc is None else tuple(priority for priority, on in enumerate(pfc) if on),
        dscp=None if dscp is None else tuple(dscp),
        ecn=None if None in ecn[0] else tuple(priority for priority, ends in enumerate(ecn) if all(ends)),
        cnp_dscp=next((value for value in map(host.number, files.cnp_dscp()) if value is not None), None),
        # Until its folder is made, a device has the default.
        tos=0 if tos is None and host.exists(RDMA_CM) else tos,
    )


def _dcb(host: Host, subject: str, port: RdmaPort) -> dict[str, Any]:
    ran = host.run("dcb", "-j", "-N", subject, "show", "dev", str(port.interface))
    if ran.problem:
        raise Gap(f"dcb: {ran.complaint}")
    return dict(json.loads(ran.out)) if ran.ok else {}


def _kept(host: Host) -> Roce | None:
    text = host.text(KEPT)
    try:
        return spec_from_text(text, KEPT).roce if text else None
    except InputError as error:
        raise Gap(str(error)) from error
