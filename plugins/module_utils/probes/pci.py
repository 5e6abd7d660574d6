"""PCI devices from sysfs. It needs no driver, and root only for config space."""

from __future__ import annotations

from ..facts.pci import Aer, Bar, Device, Link, Pci
from ..host.base import Gap, Host
from ..knowledge.devices import CLASSES, kind_of, name_of, sort_out, with_lost_bars
from ..parsers import pci_config
from ..values import MIB, integer, leading_number

DEVICES = "/sys/bus/pci/devices"
MEMORY, PREFETCHABLE, UNSET = 0x200, 0x2000, 0x20000000  # flags in `resource`


def probe(host: Host) -> Pci:
    found = outline(host)
    return Pci(
        *(
            tuple(with_lost_bars(_in_detail(host, device, kind)) for device in getattr(found, kind))
            for kind in Pci._fields
        )
    )


def outline(host: Host) -> Pci:
    """Which devices there are and where, without the slow reads of config space."""
    addresses = host.entries(DEVICES)
    if addresses is None:
        raise Gap(f"{DEVICES} can't be read")
    devices = [device for address in addresses if (device := _if_it_matters(host, address))]
    above = {address for device in devices for address in device.path}
    return sort_out([*devices, *(_located(host, address, "0604") for address in sorted(above))])


def locate(target: str | None) -> tuple[str | None, list[str]]:
    """The root bus and the PCI addresses in a sysfs link. Under Intel's VMD, a second root restarts the path."""
    root = None
    addresses: list[str] = []
    for part in (target or "").split("/"):
        if part.startswith("pci") and ":" in part:
            root, addresses = part[3:], []
        elif root and part.count(":") == 2 and part[-2:-1] == ".":
            addresses.append(part)
    return root, addresses


def _identifier(host: Host, address: str, name: str) -> str:
    return (host.text(f"{DEVICES}/{address}/{name}") or "").removeprefix("0x")[:4]


def _if_it_matters(host: Host, address: str) -> Device | None:
    pci_class = _identifier(host, address, "class")
    if not pci_class and ":" in address:
        raise Gap(f"the class of PCI function {address} can't be read")
    if pci_class not in CLASSES:
        return None
    # SR-IOV can add thousands of virtual functions, and they are their parent's hardware.
    if host.link(f"{DEVICES}/{address}/physfn"):
        return None
    device = _located(host, address, pci_class)
    # Left out silently, a GPU would count as missing, or its faults as absent.
    if not (device.vendor and device.device):
        raise Gap(f"the ids of PCI function {address} can't be read")
    return device if kind_of(pci_class, device.vendor, device.device) else None


def _located(host: Host, address: str, pci_class: str) -> Device:
    vendor, device = _identifier(host, address, "vendor"), _identifier(host, address, "device")
    root, addresses = locate(host.link(f"{DEVICES}/{address}"))
    node = host.number(f"{DEVICES}/{address}/numa_node")
    return Device(
        address,
        vendor,
        device,
        pci_class,
        name=name_of(pci_class, vendor, device),
        root=root,
        path=tuple(addresses[:-1]),
        numa_node=node if node is not None and node >= 0 else None,
        driver=host.link_name(f"{DEVICES}/{address}/driver"),
    )


def _in_detail(host: Host, device: Device, kind: str) -> Device:
    folder = f"{DEVICES}/{device.address}"
    config = pci_config.decode(host.read(f"{folder}/config"))
    return device._replace(
        link=_link(host, folder, config.link),
        bars=None if kind == "bridges" else _bars(host, folder, config),
        config=config.extent,
        acs_redirect=config.acs_redirect,
        iommu=host.text(f"{folder}/iommu_group/type") if host.link(f"{folder}/iommu_group") else "off",
        aer=_aer(host, folder),
    )


def _link(host: Host, folder: str, from_config: Link) -> Link:
    return Link(
        width=from_config.width or pci_config.valid_width(host.number(f"{folder}/current_link_width")),
        speed=from_config.speed or leading_number(host.text(f"{folder}/current_link_speed")),
        max_width=from_config.max_width or pci_config.valid_width(host.number(f"{folder}/max_link_width")),
        max_speed=from_config.max_speed or leading_number(host.text(f"{folder}/max_link_speed")),
        aspm=from_config.aspm,
    )


def _bars(host: Host, folder: str, config: pci_config.Config) -> tuple[Bar, ...] | None:
    rows = [
        [integer(word, 16) for word in line.split()] for line in (host.text(f"{folder}/resource") or "").split("\n")
    ]
    regions = [[value for value in row if value is not None] for row in rows[:6]]
    if len(regions) < 6 or any(len(region) != 3 for region in regions):
        return None
    bars = []
    for number, (start, end, flags) in enumerate(regions):
        if flags & MEMORY and start and not flags & UNSET:
            prefetchable = bool(flags & PREFETCHABLE)
            max_size = _max_size(host, folder, config, number) if prefetchable else None
            bars.append(Bar(number, True, start, end - start + 1, prefetchable, max_size))
        # The kernel may blank the line of a BAR that it could not place, so config space has a say.
        elif flags & MEMORY or number in config.memory_bars:
            bars.append(Bar(number, False, None, None, config.memory_bars.get(number, bool(flags & PREFETCHABLE))))
    return tuple(bars)


def _max_size(host: Host, folder: str, config: pci_config.Config, number: int) -> int | None:
    if number in config.resizable:
        return config.resizable[number].max_size
    sizes = host.number(f"{folder}/resource{number}_resize", 16)
    return MIB << sizes.bit_length() - 1 if sizes and sizes.bit_length() <= 28 else None


def _aer(host: Host, folder: str) -> Aer | None:
    texts = [host.text(f"{folder}/aer_dev_{name}") for name in Aer._fields]
    totals = ((text or "").partition("TOTAL_ERR_")[2].partition(" ")[2].partition("\n")[0] for text in texts)
    return None if texts == [None] * len(texts) else Aer(*map(integer, totals))
