"""Firmware settings, judged by their effect on what Linux sees."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.node import Facts
from ..facts.pci import Bar, Device
from ..knowledge.gpus import architecture_of, model_of
from ..knowledge.platforms import has_smt
from ..spec.model import Spec
from ..values import GIB, MIB, format_size
from .model import HOST, Finding, check, failed, need, need_bare_metal, passed, skipped, unread, warned

FIRST_RESIZABLE = (8, 0)  # Ampere


@check(
    "bios.resizable_bar",
    measures="Each GPU's aperture (BAR1), against the largest that the card can have.",
    matters="The CPU, peer GPUs and NICs reach GPU memory through it. A small one limits peer-to-peer and GPUDirect "
    "mappings; it does not reduce the memory that CUDA can use.",
    advice=True,
    setting="Advanced > PCI Subsystem Settings > Re-Size BAR Support. It needs Above 4G Decoding on, and CSM off.",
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


def _unassigned(facts: Facts, address: str, bars: str) -> Finding:
    remedy = (
        "Give the VM a larger 64-bit MMIO window, and boot it by UEFI."
        if facts.system.virtual
        else "Turn on Above 4G Decoding in the BIOS, and turn off CSM. If it is on, boot with pci=realloc."
    )
    return failed(address, f"{bars} unassigned", "every BAR assigned", f"no address for {bars}", remedy)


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
    setting="Advanced > PCI Subsystem Settings > Above 4G Decoding. Dell: Integrated Devices > Memory Mapped I/O "
    "above 4GB.",
)
def above_4g(facts: Facts, spec: Spec) -> Iterator[Finding]:
    # Where the BARs themselves can be seen, they have the last word: a failed first try is often mended.
    seen = (
        {gpu.address for gpu in facts.pci.gpus if any(bar.start or not bar.assigned for bar in gpu.bars or ())}
        if facts.pci
        else set()
    )
    for event in facts.kernel_log or ():
        if event.kind == "bar" and event.address not in seen and not event.reset_since:
            yield _unassigned(facts, event.address, "a BAR")
    for gpu in need(facts.pci, "pci").gpus:
        unassigned = [f"BAR {bar.number}" for bar in gpu.bars or () if not bar.assigned]
        starts = [bar.start for bar in gpu.bars or () if bar.start]
        if unassigned:
            yield _unassigned(facts, gpu.address, ", ".join(unassigned))
        elif not starts:
            yield unread(facts, gpu.address, "the addresses of the GPU's BARs")
        elif max(starts) >= 4 * GIB:
            yield passed(gpu.address, "mapped above 4 GiB")
        else:
            yield skipped("all its BARs fit below 4 GiB, which tells nothing of the setting", gpu.address)


@check(
    "bios.boot_mode",
    measures="Whether the machine booted by UEFI.",
    matters="A legacy (CSM) boot rules out Resizable BAR, and on many boards Above 4G Decoding too.",
    advice=True,
    setting="Boot > CSM or Boot Mode. The system must then be installed for UEFI.",
)
def boot_mode(facts: Facts, spec: Spec) -> Iterator[Finding]:
    need_bare_metal(facts)
    system = facts.system
    if system.uefi:
        yield passed(HOST, "UEFI")
    elif system.machine not in (None, "x86_64"):
        yield skipped("only x86 has a legacy boot")
    elif system.uefi is None:
        yield skipped("a container hides the firmware") if system.container else unread(facts, HOST, "/sys/firmware")
    else:
        yield warned(
            HOST, "legacy", "UEFI", "it booted in legacy (CSM) mode", "Turn off CSM, and install the system for UEFI."
        )


@check(
    "bios.smt",
    measures="Whether a processor that has SMT (Hyper-Threading) runs with it.",
    matters="Data loaders wait on memory and I/O, and a second thread on each core keeps more of them running.",
    advice=True,
    setting="Advanced > CPU Configuration > Hyper-Threading, or AMD CBS > SMT Control. Dell: Logical Processor.",
)
def smt(facts: Facts, spec: Spec) -> Iterator[Finding]:
    need_bare_metal(facts)
    cpu = need(facts.cpu, "cpu")
    by_kernel = cpu.smt in ("off", "forceoff")
    if not (cpu.cores and cpu.threads):
        yield unread(facts, HOST, "the CPU topology")
    elif cpu.threads > cpu.cores:
        yield passed(HOST, f"{cpu.threads} threads on {cpu.cores} cores")
    elif by_kernel or has_smt(cpu.model):
        remedy = (
            "Remove nosmt from the kernel's command line."
            if by_kernel
            else "Turn on Hyper-Threading (SMT) in the BIOS."
        )
        yield warned(HOST, "off", "on", f"SMT is off: {cpu.cores} cores run one thread each", remedy)
    else:
        yield skipped("this processor is not known to have SMT")


CHECKS = (resizable_bar, above_4g, boot_mode, smt)
