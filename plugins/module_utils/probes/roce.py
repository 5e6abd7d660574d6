"""RoCE quality of service: PFC and the DSCP map from `dcb`, the rest from the driver's files."""

from __future__ import annotations

import json

from ..errors import InputError
from ..facts.network import Network, Qos, RdmaPort, RoceState
from ..host.base import Gap, Host, Ran
from ..parsers import mlnx_qos
from ..records import Any, NamedTuple
from ..spec.model import Roce
from ..spec.parse import spec_from_text
from ..values import assignments, integer
from . import network

KEPT = "/etc/gpunode/roce.json"
RDMA_CM = "/sys/kernel/config/rdma_cm"
DCB = ("dcb", "-j", "-N")
STALL_GUARD = "pfc-prevention-tout"


class Files(NamedTuple):
    """Where a port's settings are. The `ecn` and `tc` trees come only with NVIDIA's OFED or DOCA driver."""

    port: RdmaPort

    def ecn(self, priority: int) -> list[str]:
        return [f"{network.NET}/{self.port.interface}/ecn/roce_{end}/enable/{priority}" for end in ("np", "rp")]

    def cnp_dscp(self) -> list[str]:
        """Alternatives: the vendor driver's file, and the inbox driver's."""
        return [
            f"{network.NET}/{self.port.interface}/ecn/roce_np/cnp_dscp",
            f"/sys/kernel/debug/mlx5/{self.port.pci}/cc_params/np_cnp_dscp",
        ]

    def traffic_class(self) -> str:
        return f"{network.RDMA}/{self.port.device}/tc/{self.port.port}/traffic_class"

    def tos(self) -> str:
        return f"{RDMA_CM}/{self.port.device}/ports/{self.port.port}/default_roce_tos"


def probe(host: Host, found: Network) -> RoceState:
    """Each setting takes a run of a tool, so the guard is not read on a port that gpunode has spared."""
    ports, kept = network.roce_ports(found), _kept(host)
    guarded = (kept.interfaces or ()) if kept else ports
    queries = {name: _queries(name)[: None if name in guarded else 2] for name in ports}
    answers = iter(host.run_all(*(argv for own in queries.values() for argv in own)))
    return RoceState(
        {name: _qos(host, port, *(next(answers) for _ in queries[name])) for name, port in ports.items()}, kept
    )


def qos_of(host: Host, port: RdmaPort) -> Qos:
    return _qos(host, port, *host.run_all(*_queries(str(port.interface))))


def _queries(interface: str) -> list[tuple[str, ...]]:
    dcb = [(*DCB, subject, "show", "dev", interface) for subject in ("pfc", "app")]
    return [*dcb, ("ethtool", "--get-tunable", interface, STALL_GUARD)]


def _qos(host: Host, port: RdmaPort, pfc: Ran, app: Ran, guard: Ran | None = None) -> Qos:
    files = Files(port)
    has_ecn = host.number(files.ecn(0)[0]) is not None
    tos, forced = host.number(files.tos()), host.text(files.traffic_class())
    return _priorities(host, str(port.interface), pfc, app)._replace(
        ecn=tuple(priority for priority in range(8) if all(map(host.number, files.ecn(priority)))) if has_ecn else None,
        cnp_dscp=next((value for value in map(host.number, files.cnp_dscp()) if value is not None), None),
        # Until its folder is made, a device has the default.
        tos=0 if tos is None and host.exists(RDMA_CM) else tos,
        traffic_class=None if forced is None else integer(assignments(forced).get("Global tclass", forced)) or 0,
        stall_guard=integer(assignments(guard and guard.out, ":").get(STALL_GUARD)),
    )


def _priorities(host: Host, interface: str, pfc: Ran, app: Ran) -> Qos:
    if pfc.problem == "missing" and not (vendors := host.run("mlnx_qos", "-i", interface)).problem:
        return mlnx_qos.parse(vendors.out)
    lossless = _answer(pfc).get("prio_pfc")
    if lossless is None:
        return Qos()
    # From iproute2 6.5 each pair has a third item.
    dscp = sorted((row[0], row[1]) for row in _answer(app).get("dscp_prio", []))
    return Qos(pfc=tuple(priority for priority, on in enumerate(lossless) if on), dscp=tuple(dscp))


def _answer(ran: Ran) -> dict[str, Any]:
    if ran.problem:
        raise Gap(f"dcb: {ran.complaint}")
    return dict(json.loads(ran.out)) if ran.ok else {}


def _kept(host: Host) -> Roce | None:
    text = host.text(KEPT)
    try:
        return spec_from_text(text, KEPT).roce if text else None
    except InputError as error:
        raise Gap(str(error)) from error
