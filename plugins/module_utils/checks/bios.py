"""Firmware settings, judged by their effect on what Linux sees."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.node import Facts
from ..facts.pci import Bar, Device
from ..knowledge.gpus import architecture_of, model_of
from ..spec.model import Spec
from ..values import GIB, MIB, format_size
from .model import Finding, check, failed, need, passed, skipped, unread, warned

FIRST_RESIZABLE = (8, 0)  # Ampere


@check(
    "bios.resizable_bar",
    measures="Each GPU's aperture (BAR1), against the largest that the card can have.",
    matters="The CPU, peer GPUs and NICs reach GPU memory through it. A small one limits peer-to-peer and GPUDirect "
    "mappings; it does not reduce the memory that CUDA can use.",
    advice=True,
    blocks=True,
)
def resizable_bar(facts: Facts, spec: Spec) -> Iterator[Finding]:
    for gpu in need(facts.pci, "pci").gpus:
        aperture = gpu.aperture
        if aperture and not aperture.assigned:
            yield skipped("its aperture has no address: see bios.above_4g", gpu.address)
        elif not (aperture and aperture.size) or (possible := _possible_aperture(gpu, aperture)) is None:
            yield unread(facts, gpu.address, "the GPU's possible aperture")
        elif aperture.size >= possible:
            yield passed(gpu.address, format_size(aperture.size), format_size(possible))
        else:
            size, full = format_size(aperture.size), format_size(possible)
            where = "the hypervisor host's BIOS" if facts.system.virtual else "the BIOS"
            remedy = f"Turn on Resizable BAR and Above 4G Decoding in {where}, and turn off CSM."
            yield warned(gpu.address, size, full, f"its aperture is {size}, and could be {full}", remedy)


def _possible_aperture(gpu: Device, aperture: Bar) -> int | None:
    """The largest that is of any use: once it covers the GPU's memory, more adds nothing."""
    model, architecture, size = model_of(gpu.device), architecture_of(gpu.device), aperture.size or 0
    if model and size >= model.memory_gb * GIB:
        return size
    if aperture.max_size:
        return aperture.max_size
    if model and model.aperture_mib:
        return model.aperture_mib * MIB
    is_fixed = gpu.config == "extended" or (architecture and architecture.capability < FIRST_RESIZABLE)
    return size if is_fixed or size > 4 * GIB else None


@check(
    "bios.above_4g",
    measures="Whether each of a GPU's memory BARs was given an address, and whether any lies above 4 GiB.",
    matters="Large BARs only fit above 4 GiB. The driver can't start a GPU that has a BAR without an address.",
    blocks=True,
)
def above_4g(facts: Facts, spec: Spec) -> Iterator[Finding]:
    for gpu in need(facts.pci, "pci").gpus:
        unassigned = [f"BAR {bar.number}" for bar in gpu.bars or () if not bar.assigned]
        starts = [bar.start for bar in gpu.bars or () if bar.start]
        if unassigned:
            remedy = (
                "Give the VM a larger 64-bit MMIO window, and boot it by UEFI."
                if facts.system.virtual
                else "Turn on Above 4G Decoding in the BIOS, and turn off CSM. If it is on, boot with pci=realloc."
            )
            bars = ", ".join(unassigned)
            yield failed(gpu.address, f"{bars} unassigned", "every BAR assigned", f"no address for {bars}", remedy)
        elif not starts:
            yield unread(facts, gpu.address, "the addresses of the GPU's BARs")
        elif max(starts) >= 4 * GIB:
            yield passed(gpu.address, "mapped above 4 GiB")
        else:
            yield skipped("all its BARs fit below 4 GiB, which tells nothing of the setting", gpu.address)


CHECKS = (resizable_bar, above_4g)
