"""The compute fabric's ports, and NCCL's view of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..errors import Refusal
from ..facts.network import ETHERNET, RdmaPort
from ..facts.node import Facts
from ..plans import roce as qos
from ..plans.nccl import BEGIN, plan_nccl, values_in
from ..plans.rails import card_of, compute_ports
from ..spec.model import Spec
from ..values import counted
from .model import HOST, Finding, Inapplicable, check, failed, need, need_all, passed, skipped, unread, warned

CABLE = "Check its cable, its optics and the switch port."


def _rails(facts: Facts, spec: Spec) -> list[RdmaPort]:
    need(facts.network, "network")
    if spec.nccl.hcas:
        need_all(facts, "ports")
    return compute_ports(facts, spec.nccl.hcas)


@check(
    "net.port_state",
    measures="Whether each compute port is active, and their number against the declared `rdma_ports`.",
    matters="One dead rail stalls or slows every job that spans nodes.",
)
def port_state(facts: Facts, spec: Spec) -> Iterator[Finding]:
    ports, declared = _rails(facts, spec), spec.expect.rdma_ports
    active = sum(port.state == "ACTIVE" for port in ports)
    on_card = Counter(map(card_of, ports))
    if declared and len(ports) < declared and facts.lists_all("ports"):
        message = f"there are {counted(len(ports), 'compute port')}, not the declared {declared}"
        yield failed(HOST, str(len(ports)), str(declared), message, "Look for the NIC in lspci and in the kernel log.")
    for port in ports:
        if port.state is None:
            yield unread(facts, port.name, "its state")
        elif port.state == "ACTIVE":
            yield passed(port.name, "active")
        elif declared is not None and active >= declared:
            yield skipped("it is down, but the declared ports are all up", port.name)
        else:
            # A card that nobody cabled, or the second port of one, is no fault unless the spec counts on it.
            is_rail = declared or spec.nccl.hcas or (on_card[card_of(port)] == 1 and any(_may_be_up(p) for p in ports))
            unmanaged = port.state == "INIT"
            message = "its link is up, but no subnet manager answers" if unmanaged else f"it is {port.state.lower()}"
            remedy = "Start a subnet manager on the fabric." if unmanaged else CABLE
            yield (failed if is_rail else warned)(port.name, port.state.lower(), "active", message, remedy)


def _may_be_up(port: RdmaPort) -> bool:
    return port.state != "DOWN"


@check(
    "net.port_rate",
    measures="Each active compute port's rate, against the declared `rdma_rate_gbps` or else its fastest sibling.",
    matters="A 400G port that came up at 100G holds every ring that crosses it to 100G.",
)
def port_rate(facts: Facts, spec: Spec) -> Iterator[Finding]:
    ports = [port for port in _rails(facts, spec) if port.state in ("ACTIVE", None)]
    expected = spec.expect.rdma_rate_gbps or max((port.rate_gbps or 0 for port in ports), default=0)
    for port in ports:
        if port.rate_gbps is None:
            yield unread(facts, port.name, "its rate")
        elif port.rate_gbps >= expected:
            yield passed(port.name, f"{port.rate_gbps:g} Gb/s", f"{expected:g} Gb/s")
        else:
            rate, full = f"{port.rate_gbps:g} Gb/s", f"{expected:g} Gb/s"
            yield failed(port.name, rate, full, f"it runs at {rate}, not {full}", CABLE)


@check(
    "net.qos",
    measures="PFC, the DSCP map, ECN and RDMA-CM's ToS on each RoCE port that gpunode manages, against the spec.",
    matters="Unmarked or unprotected RoCE traffic is dropped under load, and bandwidth collapses.",
)
def quality_of_service(facts: Facts, spec: Spec) -> Iterator[Finding]:
    if not any(port.link_layer == ETHERNET for port in need(facts.network, "network").rdma_ports):
        raise Inapplicable("there is no RoCE port")
    kept = facts.roce.kept if facts.roce else None
    roce = spec.roce or kept
    if roce is None:
        raise Inapplicable("no RoCE settings are declared")
    measured = need(facts.roce, "roce").ports
    # Only the run that provisioned the node knew which port carried its connection.
    if roce.interfaces is None and kept:
        roce = roce._replace(interfaces=kept.interfaces)
    for port in qos.plan_roce(facts, roce, spec.nccl.hcas).ports:
        have = measured[str(port.interface)]
        want = qos.wanted(roce, have)
        if drifted := qos.drift(have, want):
            observed, expected = qos.describe(have, drifted), qos.describe(want, drifted)
            remedy = "Run site.yml. A change of PFC bounces the link, so it waits for an idle node."
            yield failed(port.name, observed, expected, f"it has {observed}, not {expected}", remedy)
        elif roce.pfc and have.pfc is None:
            remedy = "Set PFC with the NIC vendor's tool or on the hypervisor, or declare `roce_pfc: false`."
            yield warned(port.name, "no DCB support", "PFC", "its driver can't set PFC, so RoCE may be lossy", remedy)
        else:
            yield passed(port.name, qos.describe(have, [s for s in have._fields if s not in qos.unsupported(have)]))


@check(
    "nccl.config",
    measures="/etc/nccl.conf: that the devices it names exist, and that gpunode's values still fit the topology.",
    matters="When NCCL finds none of the listed devices, it falls back to TCP without an error.",
)
def nccl_config(facts: Facts, spec: Spec) -> Iterator[Finding]:
    conf = need(facts.stack, "stack").nccl_conf
    if not conf:
        raise Inapplicable("there is no /etc/nccl.conf")
    values, ports = values_in(conf), need(facts.network, "network").rdma_ports
    hcas = values.get("NCCL_IB_HCA", "")
    listed = [name.partition(":")[0] for name in hcas[1:].split(",")] if hcas.startswith("=") else []
    if absent := [name for name in listed if name not in {port.device for port in ports}]:
        message = f"NCCL_IB_HCA names {', '.join(absent)}, which this host does not have"
        yield failed(
            HOST, hcas, "devices that exist", message, "Find the missing NIC; if it was renamed, run site.yml."
        )
        return
    try:
        planned = plan_nccl(facts, spec).env if BEGIN in conf else {}
    except Refusal as refusal:
        yield warned(HOST, "no plan", "a plan", str(refusal), "Mend the inventory or the host's network.")
        return
    stale = {name: value for name, value in planned.items() if values.get(name) != value}
    for name, value in stale.items():
        observed = values.get(name, "unset")
        yield warned(name, observed, value, f"it is {observed}, and site.yml would write {value}", "Run site.yml.")
    if not stale:
        yield passed(HOST, counted(len(values), "setting"))


CHECKS = (port_state, port_rate, quality_of_service, nccl_config)
