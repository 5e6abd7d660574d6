"""Makes one machine's facts from saved output of several tools, each recognised by its content."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from ..errors import InputError
from ..facts.board import Smbios
from ..facts.gpu import GpuStatus
from ..facts.machine import Cpu, System
from ..facts.network import Network
from ..facts.node import Excerpt, Facts
from ..facts.pci import NVIDIA, Bar, Device, Pci
from ..facts.storage import Storage
from ..knowledge.gpus import device_named, model_of
from ..knowledge.platforms import is_virtual_product
from ..records import Any
from ..values import MIB
from . import dmidecode, ibstat, ipmi, kernel_log, lspci, mdstat, nvlink, nvme, smi
from .saved_text import Saved

LSPCI, SMI, NVLINK, DMIDECODE, LOG = "lspci -vvv", "nvidia-smi -q", "nvidia-smi nvlink -s", "dmidecode", "dmesg"
MDSTAT, IBSTAT, IPMI, SMART = "/proc/mdstat", "ibstat", "ipmitool sensor", "nvme smart-log -o json, smartctl -j"
# Each gives what it read and whether that is whole, or None where the text has nothing of its kind.
READERS: dict[str, Callable[[str], tuple[Any, bool] | None]] = {
    LSPCI: lambda text: (listing, listing.whole) if (listing := lspci.parse(text)) else None,
    SMI: smi.parse,
    NVLINK: nvlink.parse,
    DMIDECODE: dmidecode.parse,
    LOG: lambda text: (kernel_log.parse(text), True) if re.search(kernel_log.LOOKS_LIKE, text) else None,
    MDSTAT: mdstat.parse,
    IBSTAT: ibstat.parse,
    SMART: nvme.parse,
    IPMI: lambda text: (sensors, ipmi.is_whole(text)) if (sensors := ipmi.parse(text)) else None,
}


def facts_from(files: Sequence[Saved]) -> Facts:
    read: dict[str, Any] = {}
    sources: dict[str, str] = {}
    cut: dict[str, str] = {}
    for file in files:
        for kind, (value, whole) in _contents(file).items():
            read[kind] = _joined(kind, read[kind], value, (sources[kind], file.name)) if kind in read else value
            sources[kind] = file.name
            if not whole:
                cut[kind] = file.name
    listing, report, smbios = read.get(LSPCI), read.get(SMI), read.get(DMIDECODE)
    statuses = report.gpus if report else ()
    virtual = (listing and listing.virtual) or any(gpu.virtual for gpu in statuses)
    virtual = virtual or (smbios and is_virtual_product(f"{smbios.vendor} {smbios.product}"))
    return Facts(
        system=System(vendor=smbios and smbios.vendor, product=smbios and smbios.product, virtual=bool(virtual)),
        pci=_pci(listing.pci if listing else None, statuses),
        cpu=_cpu(smbios) if smbios else None,
        network=Network(read[IBSTAT]) if IBSTAT in read else None,
        storage=Storage(arrays=read[MDSTAT]) if MDSTAT in read else None,
        nvme_health=read.get(SMART),
        smbios=smbios,
        smi=report,
        nvlinks=read.get(NVLINK),
        kernel_log=read.get(LOG),
        sensors=read.get(IPMI),
        excerpt=Excerpt(tuple(dict.fromkeys(cut.values())), _complete(read, cut)),
    )


def _complete(read: dict[str, Any], cut: Collection[str]) -> tuple[str, ...]:
    whole = {kind: value for kind, value in read.items() if kind not in cut}
    listing, report = whole.get(LSPCI), whole.get(SMI)
    lists = {
        "devices": listing and listing.unfiltered,
        "gpus": (listing and (listing.unfiltered or len(listing.pci.gpus) > 1))
        if LSPCI in read
        else report and report.lists_all and not report.lost,
        "smi": report and report.lists_all,
        "nvlinks": NVLINK in whole,
        "smbios": DMIDECODE in whole,
        "ports": IBSTAT in whole,
    }
    return tuple(name for name, is_complete in lists.items() if is_complete)


def _contents(file: Saved) -> dict[str, tuple[Any, bool]]:
    """A bug report can hold several kinds in one file."""
    found = {}
    for kind, reader in READERS.items():
        result = reader(file.text)
        if result and (file.cut_off or not result[1]):
            # Its last line may be cut too, and "Width x1" is not "Width x16".
            shorter = reader(file.text.rpartition("\n")[0] + "\n")
            result = (shorter[0], False) if shorter else None
        if result:
            found[kind] = result
    if not found:
        hint = (
            "It is the table of plain nvidia-smi, which says too little: use `nvidia-smi -q`"
            if "| NVIDIA-SMI" in file.text
            else None
        )
        known = f"It reads a capture, or the output of {', '.join(READERS)} or journalctl -k"
        raise InputError(
            f"{file.name} {'is nothing that gpunode recognises' if file.text.strip() else 'is empty'}. {hint or known}"
        )
    return found


def _joined(kind: str, first: Any, second: Any, names: tuple[str, str]) -> Any:
    if kind in (LOG, SMART):
        return (*first, *(item for item in second if item not in first))
    if kind == SMI and (
        {gpu.uuid for gpu in first.gpus} == {gpu.uuid for gpu in second.gpus} or first.lost or second.lost
    ):
        return smi.joined([first, second])
    if first == second:
        return first
    raise InputError(
        f"{' and '.join(names)} both hold {kind}, and differ. The files are to make one machine: give one of them"
    )


def _pci(listed: Pci | None, statuses: Sequence[GpuStatus]) -> Pci | None:
    """nvidia-smi fills in what lspci did not say, or stands in for it."""
    told = {status.address: _as_device(status) for status in statuses}
    if listed is None:
        return Pci(tuple(told.values())) if told else None
    return listed._replace(
        gpus=tuple(_filled(gpu, told[gpu.address]) if gpu.address in told else gpu for gpu in listed.gpus)
    )


def _as_device(status: GpuStatus) -> Device:
    device = status.device if model_of(status.device) else device_named(status.name) or status.device
    model = model_of(device)
    bars = (Bar(1, True, None, int(status.aperture_mib) * MIB, True),) if status.aperture_mib else None
    return Device(
        status.address,
        NVIDIA,
        device,
        "0302",
        model.name if model else status.name,
        driver="nvidia",
        link=status.link,
        bars=bars,
    )


def _filled(gpu: Device, told: Device) -> Device:
    named = gpu if gpu.device else told
    return gpu._replace(
        device=named.device, name=named.name, link=gpu.link if gpu.link.width else told.link, bars=gpu.bars or told.bars
    )


def _cpu(smbios: Smbios) -> Cpu | None:
    fitted = [processor for processor in smbios.processors if processor.model is not None]
    if not fitted or not all(processor.cores and processor.threads for processor in fitted):
        return None
    cores, threads = sum(p.cores or 0 for p in fitted), sum(p.threads or 0 for p in fitted)
    return Cpu(fitted[0].model, len(fitted), cores, threads)
