"""PCIe links: every hop from each GPU, RDMA NIC and NVMe drive to the root."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.node import Facts
from ..facts.pci import MELLANOX, Device, Hop
from ..knowledge.gpus import model_of
from ..spec.model import Spec
from .model import FAIL, PASS, SKIP, UNKNOWN, WARN, Finding, check, failed, need, passed, skipped, unread, warned

RESEAT = "Power off, then reseat the card and its riser or cable. Check the slot's bifurcation in the BIOS."
IN_A_GUEST = "a guest sees the links that its hypervisor makes up"
WORST_FIRST = (FAIL, UNKNOWN, WARN, PASS, SKIP)


def rdma_nics(facts: Facts) -> list[Device]:
    """A fresh install may have no RDMA driver yet, so the kind of card counts too."""
    ports = facts.network.rdma_ports if facts.network else ()
    serving = {port.pci for port in ports}
    managing = {port.pci for port in ports if port.nvswitch_management}
    return [
        nic
        for nic in need(facts.pci, "pci").nics
        if nic.address not in managing and (nic.address in serving or nic.vendor == MELLANOX or nic.pci_class == "0207")
    ]


def data_devices(facts: Facts) -> list[Device]:
    pci = need(facts.pci, "pci")
    return [*pci.gpus, *rdma_nics(facts), *pci.nvme]


def without_real_link(facts: Facts, device: Device) -> str | None:
    """Why a device's link says nothing of the hardware, if so."""
    model = model_of(device.device) if device in need(facts.pci, "pci").gpus else None
    if model and model.c2c:
        return "this GPU reaches the CPU over NVLink-C2C"
    if facts.system.virtual:
        return IN_A_GUEST
    is_decoded = device.config in ("standard", "extended")
    if device.link.max_width is None and (is_decoded or (device.root and not device.path)):
        return "it has no PCIe link"
    return None


def link_name(device: Device, hop: Hop) -> str:
    return "its link" if hop.device is device else f"the link above it, at {hop.device.address},"


def worst(findings: list[Finding]) -> Finding:
    return min(findings, key=lambda finding: WORST_FIRST.index(finding.status))


@check(
    "pcie.link_width",
    measures="The lanes of every link from each GPU, RDMA NIC and NVMe drive to the root, against what both ends can "
    "do and against a declared `gpu_link_width`.",
    matters="A link that trained at half its width carries half the data, and the slowest rank sets the job's pace.",
    blocks=True,
)
def link_width(facts: Facts, spec: Spec) -> Iterator[Finding]:
    pci = need(facts.pci, "pci")
    for device in data_devices(facts):
        declared = spec.expect.gpu_link_width if device in pci.gpus else None
        why_not = without_real_link(facts, device)
        if why_not is None:
            yield worst([_width(facts, device, hop, declared) for hop in pci.hops(device)])
        elif why_not == IN_A_GUEST and declared:
            yield _width(facts, device, Hop(None, device), declared)
        else:
            yield skipped(why_not, device.address)


def _width(facts: Facts, device: Device, hop: Hop, declared: int | None) -> Finding:
    subject, name = device.address, link_name(device, hop)
    width, card = hop.device.link.width, hop.device.link.max_width
    slot = hop.port.link.max_width if hop.port else None
    if width is None:
        return unread(facts, subject, f"the width of {name.rstrip(',')}")
    if declared and width < declared:
        remedy = "Have the host's owner check this GPU's link." if facts.system.virtual else RESEAT
        return failed(
            subject, f"x{width}", f"x{declared}", f"{name} runs at x{width}, not the declared x{declared}", remedy
        )
    if declared or width == card:
        return passed(subject, f"x{width}", f"x{declared or card}")
    if card is None or (slot is None and device.path):
        return unread(facts, subject, f"the possible width of {name.rstrip(',')}")
    if slot and width < min(card, slot):
        both = min(card, slot)
        return failed(
            subject, f"x{width}", f"x{both}", f"{name} trained at x{width}, though both ends can do x{both}", RESEAT
        )
    if hop.device is not device and width >= (device.link.max_width or card):
        return passed(subject, f"x{width}")
    cause = f"its slot has only x{slot}" if slot else "its slot can't be seen, and may be no wider"
    remedy = "Move the card to a wider slot. If the board is built so, declare gpu_link_width or waive this."
    return warned(subject, f"x{width}", f"x{card}", f"{name} runs at x{width} of x{card}: {cause}", remedy)


CHECKS = (link_width,)
