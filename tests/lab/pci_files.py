"""The sysfs files of a machine's PCI functions, and of the ports and disks on them."""

from __future__ import annotations

import struct

from .config_space import config_space
from .hardware import SPEED_OF_GENERATION, Gpu, Nic, Nvme

NO_REGION = (0, 0, 0)
MEMORY_32, MEMORY_64 = 0x40200, 0x14220C
INFINIBAND_COUNTERS = ("link_downed", "symbol_error", "port_xmit_discards", "port_xmit_packets")
ETHTOOL_COUNTERS = ("rx_packets", "rx_packets_phy", "rx_symbol_err_phy", "rx_discards_phy", "rx_prio3_pause")
ETHTOOL_COUNTERS += ("tx_pause_storm_warning_events", "tx_pause_storm_error_events")


def write(tree, machine):
    _assign_bars(machine)
    for index, function in enumerate(machine.functions()):
        _function(tree, function)
        driver = "nvidia" if isinstance(function, Gpu) and machine.driver and not function.driver else function.driver
        if driver:
            tree.link(f"{function.folder}/driver", f"/sys/bus/pci/drivers/{driver}")
            tree.link(f"/sys/bus/pci/drivers/{driver}/{function.address}", function.folder)
        if machine.iommu:
            tree.link(f"{function.folder}/iommu_group", f"/sys/kernel/iommu_groups/{index}")
            tree.write(f"/sys/kernel/iommu_groups/{index}", type=machine.iommu)
        if isinstance(function, Nic):
            _nic(tree, function)
    drives = [function for function in machine.functions() if isinstance(function, Nvme)]
    for number, drive in enumerate(drives):
        _nvme(tree, drive, number)
    _routes(tree, machine)


def _assign_bars(machine):
    free = {False: 0x9000_0000, True: 0x2000_0000_0000}
    for bar in (bar for function in machine.functions() for bar in function.bars):
        bar.start = -(-free[bar.wide] // bar.size) * bar.size if bar.assigned else 0
        free[bar.wide] = max(free[bar.wide], bar.start + bar.size)


def _function(tree, function):
    vendor, device = function.ids.split(":")
    gen, width = function.link()
    placed = {
        b.number: (b.start, b.start + b.size - 1, MEMORY_64 if b.wide else MEMORY_32)
        for b in function.bars
        if b.assigned
    }
    regions = (placed.get(number, NO_REGION) for number in range(13))
    correctable, nonfatal, fatal = function.aer
    tree.link(f"/sys/bus/pci/devices/{function.address}", function.folder)
    tree.write(
        function.folder,
        **{"class": f"0x{function.pci_class}00"},
        **{f"resource{b.number}_resize": f"{(b.max_size >> 19) - 64:016x}" for b in function.bars if b.max_size},
        vendor=f"0x{vendor}",
        device=f"0x{device}",
        irq=0,
        numa_node=function.numa_node,
        config=config_space(function),
        resource="\n".join(" ".join(f"0x{value:016x}" for value in region) for region in regions),
        current_link_speed="Unknown" if function.gone else f"{SPEED_OF_GENERATION[gen]} GT/s PCIe",
        current_link_width=63 if function.gone else width,
        max_link_speed=f"{SPEED_OF_GENERATION[function.max_gen]} GT/s PCIe",
        max_link_width=255 if function.gone else function.max_width,
        aer_dev_correctable=f"RxErr {correctable}\nBadTLP 0\nTOTAL_ERR_COR {correctable}",
        aer_dev_nonfatal=f"CmpltTO {nonfatal}\nTOTAL_ERR_NONFATAL {nonfatal}",
        aer_dev_fatal=f"DLP {fatal}\nTOTAL_ERR_FATAL {fatal}",
    )


def _nic(tree, nic):
    interface = f"{nic.folder}/net/{nic.interface}"
    tree.link(f"/sys/class/net/{nic.interface}", interface)
    tree.link(f"{interface}/device", nic.folder)
    tree.write(interface, mtu=nic.mtu if nic.link_layer else 1500, dev_port=0, operstate="up")
    if not nic.link_layer:
        return
    hca, is_up = f"{nic.folder}/infiniband/{nic.hca}", "DOWN" not in nic.state
    tree.write(nic.folder, vpd=nic.vpd)
    tree.link(f"/sys/class/infiniband/{nic.hca}", hca)
    tree.link(f"{hca}/device", nic.folder)
    tree.write(hca, hca_type=f"MT{int(nic.ids[5:], 16)}", fw_ver="28.43.1014", board_id="MT_0000000838")
    rate = (
        f"{nic.gbps} Gb/sec (4X {({100: 'EDR', 200: 'HDR', 400: 'NDR'})[nic.gbps]})" if is_up else "40 Gb/sec (4X QDR)"
    )
    physical = "5: LinkUp" if is_up else "3: Disabled"
    tree.write(f"{hca}/ports/1", state=nic.state, phys_state=physical, rate=rate, link_layer=nic.link_layer)
    if nic.link_layer == "Ethernet":
        _roce(tree, nic, f"{hca}/ports/1", interface)
    else:
        tree.write(f"{hca}/ports/1/counters", **{name: nic.counters.get(name, 0) for name in INFINIBAND_COUNTERS})


def _roce(tree, nic, port, interface):
    gids = ["fe80:0000:0000:0000:0000:00ff:fe00:0001"] * 2 + [
        f"0000:0000:0000:0000:0000:ffff:{bytes(nic.ipv4).hex(':', 2)}"
    ] * 2
    tree.write(f"{port}/gids", **{str(index): gid for index, gid in enumerate(gids)})
    tree.write(f"{port}/gid_attrs/types", **{str(index): ("IB/RoCE v1", "RoCE v2")[index % 2] for index in range(4)})
    tree.write(f"{port}/gid_attrs/ndevs", **{str(index): nic.interface for index in range(4)})
    tree.write(f"/sys/kernel/config/rdma_cm/{nic.hca}/ports/1", default_roce_tos=0)
    tree.write(f"/lab/dcb/{nic.interface}", pfc="", dscp="")
    statistics = "".join(f"\n     {name}: {nic.counters.get(name, 0)}" for name in ETHTOOL_COUNTERS)
    tree.write(
        f"/lab/ethtool/{nic.interface}", statistics=f"NIC statistics:{statistics}", **{"pfc-prevention-tout": 8000}
    )
    tree.write(interface, carrier_down_count=nic.counters.get("carrier_down_count", 1))
    if nic.vendor_driver:
        tree.write(port.replace("/ports/", "/tc/"), traffic_class="")
        tree.write(f"{interface}/ecn/roce_np", cnp_dscp=48)
        for end in ("np", "rp"):
            tree.write(f"{interface}/ecn/roce_{end}/enable", **dict.fromkeys("01234567", 0))


def _nvme(tree, drive, number):
    controller, name = f"{drive.folder}/nvme/nvme{number}", f"nvme{number}n1"
    disk = f"{controller}/{name}"
    tree.write(controller, model=f"{drive.model:40}", serial=f"{f'LAB{number:05}':20}", transport="pcie")
    tree.write(disk, size=drive.size // 512, wwid=f"eui.{number + 1:016x}", hidden=0, ro=0)
    tree.write(f"{disk}/queue", rotational=0, discard_max_bytes=2199023255040)
    tree.folder(f"{disk}/holders")
    tree.link(f"{disk}/device", controller)
    for path in (f"/sys/block/{name}", f"/sys/class/block/{name}"):
        tree.link(path, disk)
    if drive.system:
        for path in (f"/sys/class/block/{name}p2", "/sys/dev/block/259:2"):
            tree.link(path, f"{disk}/{name}p2")
        tree.write("/proc/1", mountinfo=f"30 1 259:2 / / rw,relatime shared:1 - ext4 /dev/{name}p2 rw")


def _routes(tree, machine):
    """Management in 192.0.2.0/24 with the default route, and each RDMA port in a /24 of 198.18.0.0/15."""

    def row(interface, destination, gateway, mask):
        words = (f"{struct.unpack('<I', bytes(address))[0]:08X}" for address in (destination, gateway, mask))
        return "{}\t{}\t{}\t0001\t0\t0\t100\t{}\t0\t0\t0".format(interface, *words)

    none, mask, management = (0, 0, 0, 0), (255, 255, 255, 0), machine.nics[0].interface
    rows = [row(management, none, (192, 0, 2, 1), none), row(management, (192, 0, 2, 0), none, mask)]
    rows += [row(nic.interface, (*nic.ipv4[:3], 0), none, mask) for nic in machine.nics if nic.hca]
    tree.write(
        "/proc/net",
        route="\n".join(["Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT", *rows]),
    )
