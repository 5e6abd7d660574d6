"""RDMA's user space, from the distribution."""

from __future__ import annotations

from ..facts.pci import MELLANOX
from ..host.process import find_tool
from ..knowledge.distros import RHEL, family_of
from .site import Site
from .system import load_module

APT = ("rdma-core", "ibverbs-providers", "ibverbs-utils", "iproute2")
DNF = ("rdma-core", "libibverbs", "libibverbs-utils", "iproute")


def converge(site: Site) -> str:
    """Returns what was decided, in words."""
    facts = site.facts("pci", "network")
    has_card = facts.pci and any(nic.vendor == MELLANOX or nic.pci_class == "0207" for nic in facts.pci.nics)
    if not has_card and not (facts.network and facts.network.rdma_ports):
        return "not needed here: there is no RDMA adapter"
    if find_tool("ofed_info"):
        return "OFED or DOCA is installed, and is left alone"
    installed = site.packages(facts).ensure(DNF if family_of(facts.system) == RHEL else APT)
    if facts.pci and any(nic.driver == "mlx5_core" for nic in facts.pci.nics):
        load_module(site.changes, "mlx5_ib")
    if installed and site.changes.host.exists("/run/udev/control"):
        # rdma-core renames devices as they appear. Now, not at the next boot: nccl.conf is about to name them.
        site.changes.run(["udevadm", "trigger", "--settle", "--action=add", "--subsystem-match=infiniband"])
    return "the distribution's rdma-core is installed"
