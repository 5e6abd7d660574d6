"""Reads each RoCE port's settings, changes what differs, and reads them back."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import ChangeError, InputError, Refusal
from ..facts.network import ETHERNET, Qos, RdmaPort
from ..facts.node import Facts
from ..host.base import Gap
from ..host.changes import Changes
from ..plans.roce import SETTINGS, describe, drift, plan_roce, unsupported, wanted
from ..probes import network
from ..probes.activity import ssh_client
from ..probes.roce import KEPT, RDMA_CM, Files, qos_of
from ..spec.model import Roce, Spec
from ..spec.parse import spec_as_text, spec_from_text
from .consent import objection
from .system import load_module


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
    if plan.ports or plan.spared or changes.host.exists(KEPT):
        kept = Spec(roce=roce._replace(interfaces=tuple(applied.interfaces)))
        changes.write(KEPT, spec_as_text(kept))
    return applied._replace(spared=plan.spared)


def restore(changes: Changes, allow_disruption: bool) -> list[str]:
    """After a boot or a driver reload. Returns what is left to do, such as ports that have yet to appear."""
    roce = spec_from_text(changes.host.text(KEPT) or "{}", KEPT).roce
    if roce is None:
        raise InputError(f"{KEPT} has no settings: the roce role writes it")
    listed = roce.interfaces or ()
    ports = [p for p in network.probe(changes.host).rdma_ports if p.link_layer == ETHERNET and p.interface in listed]
    applied = _apply(changes, ports, roce, allow_disruption)
    return applied.pending + [f"{name} has no RoCE device" for name in listed if name not in applied.interfaces]


def _apply(changes: Changes, ports: list[RdmaPort], roce: Roce, allow_disruption: bool) -> Applied:
    applied = Applied([str(port.interface) for port in ports], {}, {}, [])
    if ports:
        load_module(changes, "rdma_cm")
    for interface, port in zip(applied.interfaces, ports):
        have = _read(changes, port)
        want = wanted(roce, have)
        would_bounce = "pfc" in drift(have, want) and port.state != "DOWN"
        if would_bounce and (why := objection(changes.host, allow_disruption)):
            applied.pending.append(f"PFC on {interface}, which bounces its link: {why}")
            want = want._replace(pfc=have.pfc)
        if lacking := unsupported(have):
            applied.unsupported[interface] = [SETTINGS[setting] for setting in lacking]
        if drift(have, want):
            _set(changes, port, roce, have, want)
            # `dcb app` exits 0 even when the kernel refuses.
            now = want if changes.dry_run else _read(changes, port)
            if refused := drift(now, want):
                raise ChangeError(f"{interface} reads back {describe(now, refused)}, not {describe(want, refused)}")
    return applied


def _read(changes: Changes, port: RdmaPort) -> Qos:
    try:
        return qos_of(changes.host, port)
    except Gap as gap:
        if changes.dry_run:  # the rdma role would have installed dcb, and a fresh NIC has nothing set
            return Qos(pfc=(), dscp=())
        raise Refusal(f"{gap}. It comes with iproute2 5.12 or later, which the rdma role installs") from None


def _set(changes: Changes, port: RdmaPort, roce: Roce, have: Qos, want: Qos) -> None:
    differs, files, device = drift(have, want), Files(port), ("dev", str(port.interface))
    if "pfc" in differs or "dscp" in differs:
        # Firmware that negotiates DCBX would overrule the host. Not every driver has the switch.
        changes.attempt(["dcb", "dcbx", "set", *device, "host", "ieee"])
    if "dscp" in differs:
        changes.run(["dcb", "app", "replace", *device, "dscp-prio", *(f"{d}:{p}" for d, p in roce.priorities.items())])
    if "pfc" in differs:
        changes.run(["dcb", "pfc", "set", *device, "prio-pfc", "all:off", *(f"{p}:on" for p in want.pfc or ())])
    if "ecn" in differs:
        for path in files.ecn(roce.priorities[roce.dscp]):
            changes.set(path, str(int(roce.ecn)))
    if "cnp_dscp" in differs:
        changes.set(next(filter(changes.host.exists, files.cnp_dscp())), str(want.cnp_dscp))
    if "tos" in differs:
        changes.make_folder(f"{RDMA_CM}/{port.device}")
        changes.set(files.tos(), str(want.tos))
