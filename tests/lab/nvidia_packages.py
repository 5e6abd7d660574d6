"""NVIDIA's packages: their real names and versions, the dependencies that tie the set together, stand-in contents."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .tree import STANDINS

DRIVERS = ("535.309.01", "570.211.01", "580.95.05", "580.196.07", "590.48.01", "595.112.07", "620.70.10")
DEFAULT_DRIVER = "580.196.07"
TOOLKITS = {
    "12.1": "12.1.1",
    "12.2": "12.2.2",
    "12.8": "12.8.1",
    "12.9": "12.9.1",
    "13.0": "13.0.2",
    "13.2": "13.2.1",
    "13.5": "13.5.1",
}
NCCL_BUILDS = (("2.18.3", "12.1"), ("2.27.7", "12.9"), ("2.27.7", "13.0"), ("2.28.3", "13.0"), ("2.32.6", "13.5"))
UNIT = "[Service]\nType=forking\nExecStart=/usr/bin/{}\n[Install]\nWantedBy=multi-user.target\n"


@dataclass
class Package:
    name: str
    version: str
    exactly: list[str] = field(default_factory=list)  # dependencies at its own version
    depends: list[str] = field(default_factory=list)
    exclusive: str | None = None  # a virtual name that only one installed package may provide
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    after_install: str = ""
    before_removal: str = ""
    revision: str | None = None  # the repository's usual one, if None


def packages(family):
    """Of one family's repository: debian, ubuntu or rhel."""
    for version in DRIVERS:
        yield from _driver(family, version)
    for release, version in TOOLKITS.items():
        suffix, nvcc = release.replace(".", "-"), f"#!/bin/sh\necho 'Cuda compilation tools, release {release}'\n"
        yield Package(f"cuda-nvcc-{suffix}", version, files={f"/usr/local/cuda-{release}/bin/nvcc": nvcc})
        yield Package(f"cuda-toolkit-{suffix}", version, exactly=[f"cuda-nvcc-{suffix}"])
    for version, build in NCCL_BUILDS:
        library, headers = ("libnccl", "libnccl-devel") if family == "rhel" else ("libnccl2", "libnccl-dev")
        yield Package(library, version, revision=f"1+cuda{build}")
        yield Package(headers, version, exactly=[library], revision=f"1+cuda{build}")
    yield from _tools()
    yield Package("nvlsm", "2025.06.6")
    # These two are the distribution's. A container runs its host's kernel, for which none has headers.
    kernel = os.uname().release
    headers = f"kernel-devel-{kernel}" if family == "rhel" else f"linux-headers-{kernel}"
    yield Package(headers, "1", files={f"/usr/lib/modules/{kernel}/build/Makefile": ""})
    yield Package("dkms", "0.1", files={"/usr/sbin/dkms": _standin("dkms")})


def _tools():
    units = "/usr/lib/systemd/system"
    wanted = "[Install]\nWantedBy=multi-user.target\n"
    files = {
        "/usr/bin/nvidia-ctk": _standin("nvidia-ctk"),
        f"{units}/nvidia-cdi-refresh.path": f"[Path]\nPathChanged=/usr/bin/nvidia-ctk\n{wanted}",
        f"{units}/nvidia-cdi-refresh.service": f"[Service]\nType=oneshot\nExecStart=install -D /dev/null /var/run/cdi/nvidia.yaml\n{wanted}",
    }
    yield Package("nvidia-container-toolkit", "1.20.0", files=files)
    yield Package(
        "datacenter-gpu-manager-4-core",
        "4.6.0",
        files={f"{units}/nvidia-dcgm.service": f"[Service]\nExecStart=sleep infinity\n{wanted}"},
    )
    for major in (12, 13):
        yield Package(f"datacenter-gpu-manager-4-cuda{major}", "4.6.0", exactly=["datacenter-gpu-manager-4-core"])


def ubuntu_archive():
    """Ubuntu's own server driver, with its signed module. The 535 names have become forwarders to 580."""
    version, kernel = "580.95.05", os.uname().release
    about = f"version:        {version}\nlicense:        Dual MIT/GPL\nsigner:         Canonical Ltd. Kernel Module Signing\n"
    link = {"/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1": f"libnvidia-ml.so.{version}"}
    yield Package(
        f"linux-modules-nvidia-580-server-open-{kernel}",
        "6.8.0",
        files={f"/usr/lib/modules/{kernel}/updates/dkms/nvidia.ko": about},
    )
    yield Package(
        "nvidia-headless-no-dkms-580-server-open", version, exactly=["nvidia-compute-utils-580-server"], links=link
    )
    yield Package("nvidia-utils-580-server", version, files={"/usr/bin/nvidia-smi": _standin("nvidia-smi")})
    yield _daemon("nvidia-compute-utils-580-server", "nvidia-persistenced", "nvidia-persistenced", version)
    for name in ("nvidia-headless-no-dkms-535-server", "nvidia-utils-535-server"):
        yield Package(name, version, exactly=["nvidia-utils-580-server"])


def _standin(name, version=""):
    return (STANDINS / "nvidia" / name).read_text().replace("@VERSION@", version)


def _daemon(name, unit, tool, version):
    files = {f"/usr/bin/{tool}": _standin(tool, version), f"/usr/lib/systemd/system/{unit}.service": UNIT.format(tool)}
    return Package(name, version, exclusive=f"{unit}-any", files=files)


def _module(name, version, licence, common):
    return Package(
        name,
        version,
        exactly=[common],
        depends=["dkms"],
        exclusive="nvidia-dkms-kernel",
        files={f"/usr/src/nvidia-{version}/modinfo": f"version:        {version}\nlicense:        {licence}\n"},
        after_install=f"/usr/sbin/dkms install nvidia/{version}",
        before_removal=f"/usr/sbin/dkms remove nvidia/{version}",
    )


def _driver(family, version):
    branch = int(version[:3])
    suffix = f"-{branch}" if family == "ubuntu" and branch < 590 else ""
    common, opened, closed, library, tools = {
        "debian": ("nvidia-kernel-support", "nvidia-kernel-open-dkms", "nvidia-kernel-dkms", "libnvidia-ml1", "nvidia-driver-cuda"),
        "rhel": ("nvidia-kmod-common", "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms", "libnvidia-ml", "nvidia-driver-cuda"),
        "ubuntu": (f"nvidia-kernel-common{suffix}", f"nvidia-dkms{suffix}-open", f"nvidia-dkms{suffix}", f"libnvidia-compute{suffix}", suffix and f"nvidia-utils{suffix}"),
    }[family]  # fmt: skip
    yield Package(common, version, exclusive="nvidia-kernel-common-any")
    yield _module(opened, version, "Dual MIT/GPL", common)
    if branch <= 610:
        yield _module(closed, version, "NVIDIA", common)
    folder, smi = (
        "/usr/lib64" if family == "rhel" else "/usr/lib/x86_64-linux-gnu",
        {"/usr/bin/nvidia-smi": _standin("nvidia-smi")},
    )
    link = {f"{folder}/libnvidia-ml.so.1": f"libnvidia-ml.so.{version}"}
    # ldconfig removes a link that leads nowhere.
    files = {f"{folder}/libnvidia-ml.so.{version}": "stand-in\n", **({} if tools else smi)}
    yield Package(library, version, exclusive="libnvidia-ml-any", files=files, links=link)
    if tools:
        yield Package(tools, version, exactly=[library, "nvidia-persistenced"], exclusive="nvidia-smi-any", files=smi)
    yield Package(f"nvidia-open{suffix}", version, exactly=[opened, library])
    yield _daemon("nvidia-persistenced", "nvidia-persistenced", "nvidia-persistenced", version)
    old_name = "nvidia-fabric-manager" if family == "rhel" else f"nvidia-fabricmanager-{branch}"
    yield _daemon(
        "nvidia-fabricmanager" if branch >= 580 else old_name, "nvidia-fabricmanager", "nv-fabricmanager", version
    )
