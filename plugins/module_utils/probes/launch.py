"""What the launcher needs to know: where the GPUs are, and what this process was granted."""

from __future__ import annotations

import os
import re

from ..facts.launch import Gpu, Grant
from ..host.base import Host
from ..values import assignments, integer, parse_ranges
from . import pci, topology

RANK_VARIABLES = (b"LOCAL_RANK=", b"OMPI_COMM_WORLD_LOCAL_RANK=", b"MPI_LOCALRANKID=", b"SLURM_GPUS_PER_TASK=")


def gpus(host: Host, listed: str | None) -> list[Gpu]:
    """In bus order, less those that another driver holds. `listed` is CUDA_VISIBLE_DEVICES."""
    devices = [gpu for gpu in pci.outline(host).nvidia_gpus if gpu.driver != "vfio-pci"]
    instances = _mig_instances(host) if re.search(r"MIG-(?!GPU-)", listed or "") else {}
    found = []
    for device in devices:
        about = assignments(host.text(f"/proc/driver/nvidia/gpus/{device.address}/information"), ":")
        uuid, minor = about.get("GPU UUID", ""), integer(about.get("Device Minor"))
        # Where there is no device file at all, nothing has been withheld.
        permitted = host.may_use(f"/dev/nvidia{minor}") or not host.exists("/dev/nvidiactl")
        found.append(Gpu(device.address, device.numa_node, (uuid, *instances.get(uuid, ())), permitted, minor))
    return found if any(gpu.permitted for gpu in found) else [gpu._replace(permitted=True) for gpu in found]


def _mig_instances(host: Host) -> dict[str, list[str]]:
    """Only nvidia-smi knows which GPU a MIG instance is on."""
    blocks = (re.findall(r"UUID: ([\w-]+)", block) for block in host.run("nvidia-smi", "-L").out.split("\nGPU "))
    return {uuids[0]: uuids[1:] for uuids in blocks if uuids}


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
