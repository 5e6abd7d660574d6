"""Whether the GPUs that should be there are."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..facts.node import Facts
from ..facts.pci import Device
from ..spec.model import Spec
from ..values import counted
from .model import HOST, Finding, check, failed, need, passed, skipped, warned


@check(
    "gpu.count",
    measures="The GPUs on the PCI bus against the declared `gpus` and `gpu_model`, and those that the driver has.",
    matters="A node that lost a GPU looks healthy from inside: only a declared number shows that one is missing.",
    blocks=True,
)
def count(facts: Facts, spec: Spec) -> Iterator[Finding]:
    if facts.system.wsl:
        yield skipped("under WSL the GPUs are not on the PCI bus")
        return
    gpus, declared, model = need(facts.pci, "pci").gpus, spec.expect.gpus, spec.expect.gpu_model
    found = counted(len(gpus), "GPU")
    if declared not in (None, len(gpus)):
        remedy = "Power-cycle the node. If the count is still wrong, check each GPU's seating and power, or the spec."
        yield failed(
            HOST, str(len(gpus)), str(declared), f"the PCI bus has {found}, not the declared {declared}", remedy
        )
    elif declared is None and not gpus:
        yield warned(HOST, "0", "1 or more", "the PCI bus has no GPU", "If that is right, declare `gpus: 0`.")
    else:
        yield passed(HOST, str(len(gpus)), None if declared is None else str(declared))._replace(message=found)
    for gpu in gpus:
        if model and not _is_model(gpu, model):
            remedy = "Check that this is the machine that was ordered, or correct gpu_model."
            yield failed(gpu.address, gpu.name, model, f"it is a {gpu.name}, not the declared {model}", remedy)
    yield from _driven(facts)


def _is_model(gpu: Device, declared: str) -> bool:
    """By whole words, so that A10 is no A100 and "NVIDIA H100-SXM" is an H100 SXM5."""

    def words(name: str) -> set[str]:
        spaced = re.sub(r"(rtx)(\d)", r"\1 \2", re.sub(r"(sxm)\d", r"\1", name.lower()))
        return {word for word in re.findall(r"[a-z0-9]+", spaced) if not word.startswith("hbm")}

    return words(declared) - {"nvidia", "geforce", "tesla", "amd"} <= words(gpu.name)


def _driven(facts: Facts) -> Iterator[Finding]:
    if facts.stack and facts.stack.loaded:
        for gpu in need(facts.pci, "pci").nvidia_gpus:
            if gpu.driver != "nvidia":
                holder = gpu.driver or "no driver"
                remedy = "Read the NVRM lines of the kernel log. If the GPU is meant for a VM, waive this."
                message = f"it is on the PCI bus but is bound to {holder}"
                yield failed(gpu.address, holder, "nvidia", message, remedy)._replace(blocks=False)


CHECKS = (count,)
