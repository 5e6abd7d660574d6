"""The operating system, and what it runs on."""

from __future__ import annotations

from ..facts.machine import System
from ..host.base import Host
from ..values import assignments, integer

DMI = "/sys/class/dmi/id"
CONTAINER_MARKS = ("/run/systemd/container", "/run/.containerenv", "/.dockerenv", "/run/secrets/kubernetes.io")
# arm64 has no CPU flag for it, so the firmware's name has to tell.
HYPERVISORS = (
    "QEMU",
    "KVM",
    "VMware",
    "Xen",
    "Amazon EC2",
    "Google Compute",
    "Virtual Machine",
    "OpenStack",
    "Cloud Hyper",
)


def probe(host: Host) -> System:
    release = assignments(host.text("/etc/os-release") or host.text("/usr/lib/os-release"))
    release = {name: value.strip("\"'") for name, value in release.items()}
    kernel = host.text("/proc/sys/kernel/osrelease")
    vendor, product = host.text(f"{DMI}/sys_vendor"), host.text(f"{DMI}/product_name")
    wsl = "microsoft" in (kernel or "").lower()
    identity = host.identity()
    return System(
        hostname=host.text("/proc/sys/kernel/hostname"),
        os=release.get("ID"),
        os_like=tuple(release.get("ID_LIKE", "").split()),
        os_version=release.get("VERSION_ID"),
        kernel=kernel,
        machine=host.text("/proc/sys/kernel/arch") or identity.machine,
        vendor=vendor,
        product=product,
        bios_version=host.text(f"{DMI}/bios_version"),
        virtual=wsl or _is_virtual(host, f"{vendor} {product}"),
        container=not wsl and any(map(host.exists, CONTAINER_MARKS)),
        wsl=wsl,
        privileged=identity.privileged,
    )


def first_processor(host: Host) -> dict[str, str]:
    return assignments((host.text("/proc/cpuinfo") or "").partition("\n\n")[0], ":")


def booted_at(host: Host) -> int | None:
    return integer(assignments(host.text("/proc/stat"), " ").get("btime"))


def is_virtual_product(name: str) -> bool:
    return any(mark in name for mark in HYPERVISORS) and ".metal" not in name


def _is_virtual(host: Host, product: str) -> bool:
    flags = first_processor(host).get("flags")
    return "hypervisor" in flags.split() if flags else is_virtual_product(product)
