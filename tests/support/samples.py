"""Tools' output that was written for these tests, each with one failure in it."""

from lab import machines, tool_output
from lab.tree import Tree

LSPCI = """\
00:00.0 Host bridge [0600]: Advanced Micro Devices, Inc. [AMD] Root Complex [1022:1480]
\tStatus: Cap- 66MHz-

00:01.1 PCI bridge [0604]: Advanced Micro Devices, Inc. [AMD] GPP Bridge [1022:1483]
\tStatus: Cap+ 66MHz-
\tBus: primary=00, secondary=01, subordinate=01, sec-latency=0
\tCapabilities: [58] Express (v2) Root Port (Slot+), MSI 00
\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16, ASPM L1
\t\tLnkSta:\tSpeed 16GT/s, Width x8
\t\t\tTrErr- Train- SlotClk+ DLActive+ BWMgmt-
\tKernel driver in use: pcieport

01:00.0 VGA compatible controller [0300]: NVIDIA Corporation AD102 [GeForce RTX 4090] [10de:2684] (rev a1)
\tStatus: Cap+ 66MHz-
\tRegion 0: Memory at fb000000 (32-bit, non-prefetchable) [size=16M]
\tRegion 1: Memory at 7000000000 (64-bit, prefetchable) [size=32G]
\tCapabilities: [78] Express (v2) Legacy Endpoint, MSI 00
\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16, ASPM L1
\t\tLnkCtl:\tASPM Disabled; RCB 64 bytes
\t\tLnkSta:\tSpeed 16GT/s, Width x8 (downgraded)
\tCapabilities: [bb0 v1] Physical Resizable BAR
\t\tBAR 1: current size: 32GB, supported: 64MB 256MB 32GB
\tKernel driver in use: nvidia

"""
SMI_TEXT = """\
==============NVSMI LOG==============

Driver Version                            : 550.90.07
Attached GPUs                             : 1
GPU 00000000:01:00.0
    Product Name                          : NVIDIA GeForce RTX 4090
    GPU UUID                              : GPU-00000000-1111-2222-3333-444444444444
    PCI
        Device Id                         : 0x268410DE
    Clocks Event Reasons
        HW Slowdown                       : Active
            HW Thermal Slowdown           : Active
            HW Power Brake Slowdown       : Not Active
        SW Thermal Slowdown               : Not Active
    Temperature
        GPU Current Temp                  : 60 C
    Processes                             : None
"""
DMIDECODE = (
    "# dmidecode 3.5\nTable at 0x000E0000.\n\n"
    "Handle 0x0004, DMI type 4, 48 bytes\nProcessor Information\n\tVersion: AMD Ryzen 9 7950X\n\tStatus: Populated, Enabled\n\tCore Count: 16\n\tThread Count: 32\n\n"
    "Handle 0x0010, DMI type 16, 23 bytes\nPhysical Memory Array\n\tUse: System Memory\n\tError Correction Type: Multi-bit ECC\n\tNumber Of Devices: 2\n\n"
    "Handle 0x0011, DMI type 17, 92 bytes\nMemory Device\n\tSize: 96 GB\n\tLocator: DIMM 0\n\tBank Locator: P0 CHANNEL A\n\n"
    "Handle 0x0012, DMI type 17, 92 bytes\nMemory Device\n\tSize: No Module Installed\n\tLocator: DIMM 0\n\tBank Locator: P0 CHANNEL B\n\n"
    "Handle 0x0013, DMI type 127, 4 bytes\nEnd Of Table\n\n"
)
DMESG = "[    0.000000] Linux version 6.8.0\n[  812.004000] NVRM: Xid (PCI:0000:01:00): 120, pid=9, name=python, GSP task exception\n"
MDSTAT = "Personalities : [raid10]\nmd127 : active raid10 nvme2n1[2] nvme1n1[1] nvme0n1[0]\n      7501212672 blocks super 1.2 [4/3] [UUU_]\n\nunused devices: <none>\n"
IBSTAT = "".join(
    f"CA 'mlx5_{number}'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: {state}\n\t\tRate: 400\n\t\tLink layer: InfiniBand\n"
    for number, state in enumerate(("Active", "Initializing", "Active"))
)
NVLINK = "".join(
    f"GPU {gpu}: Tesla V100-SXM2-32GB (UUID: GPU-{gpu})\n" + "\t Link 0: 25.781 GB/s\n" * 5 + f"\t Link 5: {last}\n"
    for gpu, last in enumerate(("<inactive>", "25.781 GB/s"))
)
SPEC = {"expect": {"memory_gb": 128}}


def samples(folder):
    """By the check that each fails, under SPEC."""
    machine = machines.cloud_vm()
    machine.gpus[0].smi["remapped_rows/remapped_row_failure"] = "Yes"
    tool_output.write_smi(Tree(folder), machine)
    return {
        "pcie.link_width": LSPCI,
        "gpu.throttle": SMI_TEXT,
        "gpu.row_remap": (folder / "lab/nvidia-smi/xml").read_text(),
        "memory.capacity": DMIDECODE,
        "gpu.xid": DMESG,
        "storage.raid": MDSTAT,
        "net.port_state": IBSTAT,
        "gpu.nvlink": NVLINK,
        "power.sensors": tool_output.SENSORS.replace("8400.000   | RPM        | ok", "0.000      | RPM        | cr"),
    }
