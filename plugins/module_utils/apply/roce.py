"""Reads each RoCE port's settings, changes what differs, and reads them back."""

from __future__ import annotations

from ..errors import ChangeError, InputError, Refusal
from ..facts.network import Qos, RdmaPort
from ..facts.node import Facts
from ..host.base import Gap
from ..host.changes import Changes
from ..host.process import find_tool
from ..output import switches
from ..plans.roce import SETTINGS, describe, drift, plan_roce, unsupported, wanted
from ..probes import counters, network
from ..probes.activity import ssh_client
from ..probes.roce import KEPT, RDMA_CM, STALL_GUARD, Files, qos_of
from ..records import NamedTuple
from ..spec.model import Roce, Spec
from ..spec.parse import spec_as_text, spec_from_text
from . import source_routing
from .consent import objection
from .system import load_module

SWITCHES = "/etc/gpunode/switches"


class Applied(NamedTuple):
    interfaces: list[str]
    spared: dict[str, str]
    unsupported: dict[str, list[str]]  # by interface: what its NIC or driver has no setting for
    pending: list[str]


def converge(
    changes: Changes, facts: Facts, roce: Roce, hcas: tuple[str, ...] | None, allow_disruption: bool
) -> Applied:
    plan = plan_roce(facts, roce, hcas, ssh_client(changes.host))
    applied = _apply(changes, list(plan.ports), roce, allow_disruption)
    routed = source_routing.converge(changes, applied.interfaces, roce.source_routing)
    if plan.ports or plan.spared or changes.host.exists(KEPT):
        # So that a boot waits for the addresses only where there is something to route.
        routing = True if routed else roce.source_routing and None
        kept = roce._replace(interfaces=tuple(applied.interfaces), source_routing=routing)
        changes.write(KEPT, spec_as_text(Spec(roce=kept)))
        with changes.as_one(f"write the switches' settings to {SWITCHES}"):
            for system in switches.EXAMPLE_PORTS:
                changes.write(f"{SWITCHES}/{system}.txt", switches.render(system, roce) + "\n")
    return applied._replace(spared=plan.spared)


def restore(changes: Changes, allow_disruption: bool) -> list[str]:
    """After a boot or a driver reload. Returns what is left to do, such as ports that have yet to appear."""
    roce = spec_from_text(changes.host.text(KEPT) or "{}", KEPT).roce
    if roce is None:
        raise InputError(f"{KEPT} has no settings: the roce role writes it")
    listed, found = roce.interfaces or (), network.roce_ports(network.probe(changes.host))
    ports = [found[name] for name in listed if name in found]
    applied = _apply(changes, ports, roce, allow_disruption)
    source_routing.converge(changes, listed, roce.source_routing)
    return [
        *applied.pending,
        *(f"{name} has no RoCE device" for name in listed if name not in found),
        *(f"{port.interface} has no address" for port in ports if roce.source_routing and not port.address),
    ]


def _apply(changes: Changes, ports: list[RdmaPort], roce: Roce, allow_disruption: bool) -> Applied:
    applied = Applied([str(port.interface) for port in ports], {}, {}, [])

    def may_bounce(port: RdmaPort, what: str) -> bool:
        if port.state != "DOWN" and (why := objection(changes.host, allow_disruption)):
            applied.pending.append(f"{what} on {port.interface}, which bounces its link: {why}")
            return False
        changes.remove(counters.KEPT)  # or the bounce would count as a flap
        return True

    if ports:
        load_module(changes, "rdma_cm")
    for interface, port in zip(applied.interfaces, ports):
        have = _read(changes, port)
        if lacking := unsupported(have):
            applied.unsupported[interface] = [SETTINGS[setting] for setting in lacking]
        differing = [name for name in drift(have, wanted(roce, have)) if name != "pfc" or may_bounce(port, "PFC")]
        if differing:
            _set(changes, port, roce, differing)
            _confirm(changes, port, roce, differing)
        if roce.mtu not in (None, port.mtu) and may_bounce(port, "the MTU"):
            _set_mtu(changes, interface, roce.mtu)
    return applied


def _read(changes: Changes, port: RdmaPort) -> Qos:
    try:
        return qos_of(changes.host, port)
    except Gap as gap:
        if changes.dry_run:  # the rdma role would have installed dcb, and a fresh NIC has nothing set
            return Qos(pfc=(), dscp=())
        raise Refusal(f"{gap}. It comes with iproute2 5.12 or later, which the rdma role installs") from None


def _confirm(changes: Changes, port: RdmaPort, roce: Roce, settings: list[str]) -> None:
    """`dcb app` exits 0 even when the kernel refuses."""
    if not changes.dry_run:
        now = _read(changes, port)
        want = wanted(roce, now)
        if refused := [setting for setting in drift(now, want) if setting in settings]:
            raise ChangeError(f"{port.interface} reads back {describe(now, refused)}, not {describe(want, refused)}")


def _set(changes: Changes, port: RdmaPort, roce: Roce, settings: list[str]) -> None:
    files, interface = Files(port), str(port.interface)
    if "pfc" in settings or "dscp" in settings:
        has_only_vendors = find_tool("mlnx_qos") and not find_tool("dcb")
        (_set_with_mlnx_qos if has_only_vendors else _set_with_dcb)(changes, interface, roce, settings)
    if "ecn" in settings:
        for path in files.ecn(roce.priorities[roce.dscp]):
            changes.set(path, str(int(roce.ecn)))
    if "cnp_dscp" in settings:
        changes.set(next(filter(changes.host.exists, files.cnp_dscp())), str(roce.cnp_dscp))
    if "tos" in settings:
        changes.make_folder(f"{RDMA_CM}/{port.device}")
        changes.set(files.tos(), str(roce.tos))
    if "traffic_class" in settings:
        changes.set(files.traffic_class(), str(roce.tos))
    if "stall_guard" in settings:
        changes.run(["ethtool", "--set-tunable", interface, STALL_GUARD, str(roce.stall_guard)])


def _set_with_dcb(changes: Changes, interface: str, roce: Roce, settings: list[str]) -> None:
    device, lossless = ("dev", interface), [f"{roce.priorities[roce.dscp]}:on"] * roce.pfc
    # Firmware that negotiates DCBX would overrule the host. Not every driver has the switch.
    changes.attempt(["dcb", "dcbx", "set", *device, "host", "ieee"])
    if "dscp" in settings:
        changes.run(["dcb", "app", "replace", *device, "dscp-prio", *(f"{d}:{p}" for d, p in roce.priorities.items())])
    if "pfc" in settings:
        changes.run(["dcb", "pfc", "set", *device, "prio-pfc", "all:off", *lossless])


def _set_with_mlnx_qos(changes: Changes, interface: str, roce: Roce, settings: list[str]) -> None:
    tool = ["mlnx_qos", "-i", interface]
    changes.attempt([*tool, "--dcbx", "os"])
    if "dscp" in settings:
        changes.run([*tool, "--trust", "dscp"])
        for dscp, priority in roce.priorities.items():
            changes.run([*tool, "--dscp2prio", f"set,{dscp},{priority}"])
    if "pfc" in settings:
        flags = (int(roce.pfc and priority == roce.priorities[roce.dscp]) for priority in range(8))
        changes.run([*tool, "--pfc", ",".join(map(str, flags))])


def _set_mtu(changes: Changes, interface: str, mtu: int | None) -> None:
    path = f"{network.NET}/{interface}/mtu"
    changes.set(path, str(mtu))
    if not changes.dry_run and (now := changes.host.number(path)) != mtu:
        raise ChangeError(f"{interface} reads back MTU {now}, not {mtu}")
