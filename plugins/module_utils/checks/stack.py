"""The NVIDIA driver, Fabric Manager and CUDA."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.node import Facts
from ..facts.pci import Device
from ..knowledge.releases import toolkit_of
from ..plans import cuda
from ..plans.driver import fabric_of
from ..spec.model import Spec
from .model import HOST, Finding, Inapplicable, check, failed, need, need_all, passed, skipped, unread, warned

PROVISION = "Run site.yml."


def nvidia_gpus(facts: Facts) -> tuple[Device, ...]:
    gpus = need(facts.pci, "pci").nvidia_gpus
    if not gpus:
        need_all(facts, "gpus")
        raise Inapplicable("there is no NVIDIA GPU on the PCI bus")
    return gpus


@check(
    "driver.loaded",
    measures="Whether the NVIDIA kernel module is loaded.",
    matters="No CUDA program runs without it.",
)
def loaded(facts: Facts, spec: Spec) -> Iterator[Finding]:
    gpus = nvidia_gpus(facts)
    if facts.stack is None and facts.smi and facts.smi.driver_version:
        yield passed(HOST, facts.smi.driver_version)
        return
    stack = need(facts.stack, "stack")
    if stack.loaded:
        yield passed(HOST, f"{stack.loaded.version} ({stack.loaded.kind})")
    elif stack.installed is None:
        yield failed(
            HOST, "none", "loaded", f"no NVIDIA driver is installed for kernel {facts.system.kernel}", PROVISION
        )
    else:
        holder = next((gpu.driver for gpu in gpus if gpu.driver), None)
        message = f"driver {stack.installed.version} is installed but not loaded" + f": {holder} has the GPUs" * bool(
            holder
        )
        # One that was on disk at the last boot has had its reboot.
        fresh = stack.installed_since_boot
        remedy = "Reboot." if fresh else "Run `modprobe nvidia`, and read the kernel log."
        yield failed(HOST, "not loaded", "loaded", message, remedy)._replace(needs_reboot=fresh)


@check(
    "driver.version_match",
    measures="The versions of the loaded kernel module, the module on disk and the driver's library.",
    matters="An update replaces the library under the running module, and every new CUDA program then fails.",
)
def version_match(facts: Facts, spec: Spec) -> Iterator[Finding]:
    stack = need(facts.stack, "stack")
    if stack.loaded is None or stack.library is None:
        yield skipped("no driver is loaded" if stack.loaded is None else "the driver's library is not installed here")
    elif stack.library == stack.loaded.version:
        yield passed(HOST, stack.library)
    else:
        cured = bool(stack.installed and stack.installed.version == stack.library and stack.installed_since_boot)
        remedy = "Reboot." if cured else "Install module and library at one version, rebuild the initramfs, and reboot."
        message = f"the loaded module is {stack.loaded.version}, but the library is {stack.library}"
        yield failed(HOST, stack.loaded.version, stack.library, message, remedy)._replace(needs_reboot=cured)


@check(
    "driver.fabric_manager",
    measures="Where there are NVSwitches: that Fabric Manager is installed at exactly the driver's version, and runs.",
    matters="Without it CUDA fails with error 802, while nvidia-smi looks healthy.",
)
def fabric_manager(facts: Facts, spec: Spec) -> Iterator[Finding]:
    need(facts.pci, "pci")
    if not fabric_of(facts).fabric_manager:
        need_all(facts, "devices")
        raise Inapplicable("not needed here")
    stack = need(facts.stack, "stack")
    version = stack.fabric_manager
    if version is None and facts.system.container and stack.loaded and not stack.installed:
        yield skipped("it belongs to this container's host")
    elif version is None:
        yield failed(HOST, "not installed", "running", "the NVSwitches have no Fabric Manager", PROVISION)
    elif stack.driver and version != stack.driver.version:
        message = f"Fabric Manager is {version}, but the driver is {stack.driver.version}"
        yield failed(HOST, version, stack.driver.version, message, f"Install Fabric Manager {stack.driver.version}.")
    elif stack.fabric_manager_active is None:
        yield unread(facts, HOST, "the state of nvidia-fabricmanager.service")
    elif not stack.fabric_manager_active:
        waits = stack.installed_since_boot and stack.loaded != stack.installed
        remedy = "Reboot." if waits else "Read `journalctl -u nvidia-fabricmanager`, then start it."
        yield failed(HOST, "stopped", "running", "Fabric Manager is not running", remedy)._replace(needs_reboot=waits)
    else:
        yield passed(HOST, f"{version}, running")


@check(
    "cuda.compatible",
    measures="The toolkits under /usr/local against the GPUs, the driver and a pinned `cuda_version`.",
    matters="A toolkit that is too new for the driver or the GPU, or too old for the GPU, builds code that won't run.",
)
def compatible(facts: Facts, spec: Spec) -> Iterator[Finding]:
    gpus = nvidia_gpus(facts)
    stack, pinned = need(facts.stack, "stack"), spec.cuda.version
    branch = stack.driver.branch if stack.driver else None
    toolkits = [toolkit_of(version) for version in stack.cuda_toolkits if pinned in (None, version)]
    broken = {toolkit.version: cuda.objections(gpus, toolkit, branch) for toolkit in toolkits if toolkit}
    if fitting := [version for version, rules in broken.items() if not rules]:
        yield passed(HOST, ", ".join(fitting), pinned)
    elif broken:
        message = "; ".join(rules[0] for rules in broken.values())
        yield (failed if pinned else warned)(HOST, ", ".join(broken), "a toolkit that fits", message, PROVISION)
    elif pinned:
        observed = ", ".join(stack.cuda_toolkits) or "none"
        yield failed(HOST, observed, pinned, f"the pinned CUDA {pinned} is not installed", PROVISION)
    else:
        yield skipped("no toolkit is installed; frameworks bring their own runtime")


CHECKS = (loaded, version_match, fabric_manager, compatible)
