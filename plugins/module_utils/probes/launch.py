"""What the launcher needs to know: where the GPUs are, and what this process was granted."""

from __future__ import annotations

import os

from ..facts.launch import Gpu, Grant
from ..host.base import Host
from ..values import assignments, integer, parse_ranges
from . import topology

DRIVER = "/sys/bus/pci/drivers/nvidia"
RANK_VARIABLES = (b"LOCAL_RANK=", b"OMPI_COMM_WORLD_LOCAL_RANK=", b"MPI_LOCALRANKID=", b"SLURM_GPUS_PER_TASK=")


def gpus(host: Host, listed: str | None) -> list[Gpu]:
    """In bus order, less those that another driver holds. `listed` is CUDA_VISIBLE_DEVICES."""
    entries = (entry.strip() for entry in (listed or "").split(","))
    instances = _mig_instances(host) if any(e.startswith("MIG-") and e[4:8] != "GPU-" for e in entries) else {}
    found = []
    for address, node in _places(host).items():
        about = assignments(host.text(f"/proc/driver/nvidia/gpus/{address}/information"), ":")
        uuid, minor = about.get("GPU UUID", ""), integer(about.get("Device Minor"))
        # Where there is no device file at all, nothing has been withheld.
        permitted = host.may_use(f"/dev/nvidia{minor}") or not host.exists("/dev/nvidiactl")
        found.append(Gpu(address, node, (uuid, *instances.get(uuid, ())), permitted, minor))
    return found if any(gpu.permitted for gpu in found) else [gpu._replace(permitted=True) for gpu in found]


def _places(host: Host) -> dict[str, int | None]:
    """Each GPU's NUMA node. The driver's own list saves a search of the whole bus."""
    bound = sorted((name for name in host.names(DRIVER) if ":" in name), key=len)
    if bound:
        nodes = {address: host.number(f"{DRIVER}/{address}/numa_node") for address in bound}
        return {address: None if node == -1 else node for address, node in nodes.items()}
    from . import pci

    return {gpu.address: gpu.numa_node for gpu in pci.outline(host).nvidia_gpus if gpu.driver != "vfio-pci"}


def _mig_instances(host: Host) -> dict[str, list[str]]:
    """Only nvidia-smi knows which GPU a MIG instance is on."""
    blocks = (block.split("UUID: ")[1:] for block in host.run("nvidia-smi", "-L").out.split("\nGPU "))
    lists = ([text.partition(")")[0] for text in block] for block in blocks)
    return {uuids[0]: uuids[1:] for uuids in lists if uuids}


def grant(host: Host) -> Grant:
    status = assignments(host.text("/proc/self/status"), ":")
    nodes = topology.numa_nodes(host)
    cpus_of = {node.id: set(parse_ranges(node.cpus)) for node in nodes if node.cpus}
    every = {cpu for cpus in cpus_of.values() for cpu in cpus}
    allowed = set(parse_ranges(status.get("Cpus_allowed_list"))) or every
    memory = parse_ranges(status.get("Mems_allowed_list")) or [node.id for node in nodes]
    return Grant(
        cores={
            node: [tuple(cpu for cpu in core if cpu in allowed) for core in topology.cores(host, cpus & allowed)]
            for node, cpus in cpus_of.items()
        },
        memory_nodes=frozenset(node.id for node in nodes if node.memory != 0 and node.id in memory),
        narrowed=allowed < (_cpuset(host) or every),
    )


def _cpuset(host: Host) -> set[int]:
    group = (host.text("/proc/self/cpuset") or "").rstrip("/")
    version2, version1 = f"/sys/fs/cgroup{group}/cpuset.cpus.effective", f"/sys/fs/cgroup/cpuset{group}/cpuset.cpus"
    return set(parse_ranges(host.text(version2) or host.text(version1)))


def shares_gpus(host: Host, listed: str | None, parent: int) -> bool:
    """Whether other ranks may be on this one's GPU: it is cut into MIG instances, or the launcher gave all one list."""
    if not listed or "," in listed:
        return False
    inherited = (host.read(f"/proc/{parent}/environ") or b"").split(b"\0")
    is_a_rank_itself = any(entry.startswith(RANK_VARIABLES) for entry in inherited)
    return "MIG-" in listed or (os.fsencode(f"CUDA_VISIBLE_DEVICES={listed}") in inherited and not is_a_rank_itself)
