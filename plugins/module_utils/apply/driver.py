"""Installs the NVIDIA driver as one set, and brings it up."""

from __future__ import annotations

from ..errors import ChangeError, Refusal
from ..facts.node import Facts
from ..facts.stack import KernelModule, Stack
from ..host.process import find_tool
from ..knowledge import distros
from ..knowledge.gpus import EITHER
from ..plans.driver import DriverPlan, fabric_of, plan_driver
from ..probes.stack import FABRIC_MANAGER
from ..spec.model import DriverPins
from ..values import version_in
from .package_manager import INSTALL_SECONDS, Catalogue, PackageManager, upstream
from .repository import open_repository
from .site import Site
from .system import enable_service, load_module, refresh_initramfs

SECTIONS = ("pci", "network", "stack")
BLACKLIST = "/etc/modprobe.d/gpunode-nouveau.conf"
RIVALS = ("nouveau", "nova_core")


def converge(site: Site, pins: DriverPins) -> DriverPlan:
    facts = site.facts(*SECTIONS)
    plan = plan_driver(facts, pins)
    if plan.action == "none" or (plan.action == "keep" and not distros.family_of(facts.system)):
        return plan
    manager, stack = site.packages(facts), facts.stack or Stack()
    manager.tidy()
    packaged = _packaged(facts, manager)
    # After a kernel update the packages are there and the module may not be: they still say which driver this is.
    if packaged and not stack.installed:
        facts = facts._replace(stack=stack._replace(installed=packaged))
        plan = plan_driver(facts, pins)
    if plan.action == "keep" and not (packaged and packaged.version == plan.version):
        return plan._replace(reasons=(*plan.reasons, "it is not from NVIDIA's packages, so it is left alone"))
    needs_module = plan.action == "install" or not stack.installed
    if needs_module or not {*_versioned(facts, plan.branch, plan.module), *_unversioned(plan)} <= set(
        manager.installed()
    ):
        plan = _install(site, manager, facts, pins, needs_module)
    # Of a set that was installed by other means, the versions are the site's business.
    if manager.manages_driver():
        manager.pin(str(plan.version))
        same_version = [name for name, version in manager.installed().items() if upstream(version) == plan.version]
        manager.hold({*_versioned(facts, plan.branch, plan.module), *same_version})
        site.changes.write(BLACKLIST, "".join(f"blacklist {name}\n" for name in RIVALS) + "options nouveau modeset=0\n")
        refresh_initramfs(site.changes, facts.system.kernel, BLACKLIST)
    return _bring_up(site, facts, plan)


def _packaged(facts: Facts, manager: PackageManager) -> KernelModule | None:
    """The driver whose module's package is on the host, even half installed."""
    for name, spelt in manager.installed(unfinished=True).items():
        version = version_in(upstream(spelt)) if "nvidia" in name else None
        for kind in EITHER:
            if version and name == _versioned(facts, int(version.partition(".")[0]), kind)[0]:
                return KernelModule(version, kind)
    return None


def _versioned(facts: Facts, branch: int | None, module: str | None) -> list[str]:
    """The packages that must all be at the driver's version, the kernel module first."""
    family, fabric, branch = str(distros.family_of(facts.system)), fabric_of(facts), branch or 0
    return [
        *distros.driver_packages(family, branch, str(module)),
        *[distros.fabric_manager_package(family, branch)] * fabric.fabric_manager,
        *[distros.imex_package(branch)] * fabric.imex,
    ]


def _unversioned(plan: DriverPlan) -> list[str]:
    return ["nvlsm", "infiniband-diags"] if plan.nvlsm else []


def resolve(facts: Facts, pins: DriverPins, catalogue: Catalogue) -> DriverPlan:
    """The plan, given what the repository really has. A package's name can lie about its version, so both count."""

    def offers(branch: int, module: str) -> list[str]:
        sets = [set(catalogue.versions(name)) for name in _versioned(facts, branch, module)]
        return [version for version in set.intersection(*sets) if version.startswith(f"{branch}.")]

    return plan_driver(facts, pins, offers)


def _install(site: Site, manager: PackageManager, facts: Facts, pins: DriverPins, needs_module: bool) -> DriverPlan:
    repository = open_repository(facts, site.origin)
    with manager.preview(repository) as catalogue:
        plan = resolve(facts, pins, catalogue)
        headers = _headers(manager, catalogue, str(facts.system.kernel)) if needs_module else []
        wanted = catalogue.rehearse(
            {**_wanted(manager, catalogue, facts, plan), **dict.fromkeys(headers)}, plan.version
        )
    manager.require_consent(wanted)
    manager.add(repository)
    manager.pin(str(plan.version))
    manager.install(wanted)
    if needs_module and plan.action == "keep":
        site.changes.run(
            ["dkms", "install", f"nvidia/{plan.version}", "--force", "-k", str(facts.system.kernel)], INSTALL_SECONDS
        )
    if not site.changes.dry_run:
        _confirm(site, plan)
    return plan


def _wanted(manager: PackageManager, catalogue: Catalogue, facts: Facts, plan: DriverPlan) -> dict[str, str | None]:
    version = str(plan.version)
    installed = manager.installed()
    wanted: dict[str, str | None] = dict.fromkeys(_unversioned(plan))
    for name in _versioned(facts, plan.branch, plan.module):
        if upstream(installed.get(name, "")) != version:
            if version not in catalogue.versions(name):
                raise Refusal(f"the repository has no {name} {version} to match the installed driver")
            wanted[name] = catalogue.versions(name)[version]
    if plan.action == "install":
        # Which package has the persistence daemon differs by branch and by distribution.
        for name in ("nvidia-persistenced", f"nvidia-compute-utils-{plan.branch}"):
            if version in catalogue.versions(name):
                wanted[name] = catalogue.versions(name)[version]
                break
    return wanted


def _headers(manager: PackageManager, catalogue: Catalogue, kernel: str) -> list[str]:
    headers = [name for name in manager.kernel_headers(kernel) if catalogue.has(name)]
    if not manager.host.exists(f"/lib/modules/{kernel}/build") and not any(
        kernel.partition("+")[0] in name for name in headers
    ):
        raise Refusal(
            f"no repository has headers for the running kernel {kernel}: update the kernel, reboot, and run again"
        )
    return headers


def _confirm(site: Site, plan: DriverPlan) -> None:
    facts = site.facts("stack")
    built = facts.stack.installed if facts.stack else None
    if built is None or built.version != plan.version:
        raise ChangeError(
            f"the packages are installed, but DKMS built no {plan.version} module for kernel {facts.system.kernel}: "
            f"read /var/lib/dkms/nvidia/{plan.version}/build/make.log"
        )
    for tool in ("nvidia-smi", "nvidia-persistenced"):
        if not find_tool(tool):
            raise ChangeError(f"driver {plan.version} is installed, but its packages brought no {tool}")


def _bring_up(site: Site, facts: Facts, plan: DriverPlan) -> DriverPlan:
    """Loads the driver where nothing else has the GPUs. Otherwise a reboot does."""
    changes = site.changes
    loaded = facts.stack.loaded if facts.stack else None
    holder = next((gpu.driver for gpu in (facts.pci.nvidia_gpus if facts.pci else ()) if gpu.driver in RIVALS), None)
    in_the_way = holder or (f"driver {loaded.version}" if loaded and loaded.version != plan.version else None)
    if plan.nvlsm:
        changes.write("/etc/modules-load.d/gpunode-nvlsm.conf", "mlx5_ib\nib_umad\n")
        load_module(changes, "mlx5_ib")
        load_module(changes, "ib_umad")
    if not loaded and not in_the_way:
        changes.run(["modprobe", "nvidia"])
    for unit in ["nvidia-persistenced", *[FABRIC_MANAGER] * plan.fabric_manager]:
        enable_service(changes, unit, start=not in_the_way)
    reboot = [f"a reboot, because {in_the_way} has the GPUs"] * bool(in_the_way)
    return plan._replace(pending=(*plan.pending, *reboot))
