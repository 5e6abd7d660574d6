"""One transaction that installs the driver's whole set, and the kernel modules that follow from it."""

from __future__ import annotations

import re

from ..errors import ChangeError, Refusal
from ..facts.node import Facts
from ..facts.stack import NVIDIAS, Stack
from ..host.base import Host
from ..host.process import find_tool
from ..knowledge.packages import Packaging
from ..plans import driver_set
from ..plans.cuda import require_toolkit
from ..plans.driver import DriverPlan, plan_driver
from ..spec.model import DriverPins
from ..versions import upstream
from .consent import objection
from .package_manager import DRIVER_PACKAGE, INSTALL_SECONDS, REMOVE, Catalogue, PackageManager
from .repository import open_repository
from .site import Site


def resolve(
    facts: Facts, pins: DriverPins, packaging: Packaging, catalogue: Catalogue, replace: bool = False
) -> DriverPlan:
    """The plan, given what the repository really has. A package's name can lie about its version, so both count."""

    def offers(branch: int, module: str) -> list[str]:
        sets = [set(catalogue.versions(name)) for name in driver_set.versioned(facts, pins, packaging, branch, module)]
        return [version for version in set.intersection(*sets) if version.startswith(f"{branch}.")]

    return plan_driver(facts, pins, offers, replace)


def install(
    site: Site, manager: PackageManager, facts: Facts, pins: DriverPins, packaging: Packaging, was: Stack, replace: bool
) -> DriverPlan:
    repository = open_repository(facts, site.origin) if packaging.source == NVIDIAS else None
    with manager.preview(repository) as catalogue:
        plan = resolve(facts, pins, packaging, catalogue, replace)
        if replace and plan.action == "install":
            require_toolkit(facts, plan.branch or 0)
        wanted = _wanted(manager, catalogue, facts, pins, packaging, plan, was)
        if not wanted:
            _build(site, packaging, plan)
            return plan
        transaction = catalogue.rehearse(wanted, plan.version)
    # A dry run is how the upgrade finds out whether to drain.
    if (
        plan.action == "install"
        and was.loaded
        and not site.changes.dry_run
        and (why := objection(site.changes.host, site.allow_disruption))
    ):
        raise Refusal(f"driver {was.loaded.version} can't be replaced: {why}")
    if not (replace and site.changes.dry_run):
        manager.require_consent(transaction)
    if repository:
        manager.add(repository)
    manager.pin(str(plan.version))
    try:
        manager.install(transaction)
    except ChangeError as error:
        why = _compiler_errors(site.changes.host, packaging, plan) or str(error)
        _retreat(manager, was, plan)
        raise ChangeError(why) from None
    if not site.changes.dry_run:
        _build(site, packaging, plan)
    return plan


def _wanted(
    manager: PackageManager,
    catalogue: Catalogue,
    facts: Facts,
    pins: DriverPins,
    packaging: Packaging,
    plan: DriverPlan,
    was: Stack,
) -> dict[str, str | None]:
    """A new driver's whole set, in place of the old one; or what a driver that is kept lacks."""
    running, installed = str(facts.system.kernel), manager.installed()
    versioned = driver_set.versioned(facts, pins, packaging, plan.branch or 0, str(plan.module))
    wanted = _missing(manager, catalogue, versioned, plan)
    wanted.update(dict.fromkeys(set(driver_set.unversioned(facts)) - set(installed)))
    if plan.action == "install" or was.unbuilt_for(running):
        wanted.update(_persistence(catalogue, packaging, plan))
        wanted.update(
            dict.fromkeys(_for_kernels(manager, catalogue, packaging, plan, running, was.next_kernel or running))
        )
    if plan.action == "install":
        return {**_old_set(manager, catalogue, facts, plan), **wanted}
    return {
        name: spelt for name, spelt in wanted.items() if name not in installed or spelt not in (None, installed[name])
    }


def _retreat(manager: PackageManager, was: Stack, plan: DriverPlan) -> None:
    """Leaves the package manager usable, and no update able to finish the change under running jobs."""
    unfinished = set(manager.installed(unfinished=True)) - set(manager.installed())
    manager.abandon(filter(DRIVER_PACKAGE.fullmatch, unfinished))
    if was.driver:
        manager.pin(was.driver.version)
        versions = (was.driver.version, plan.version)
        manager.hold(name for name, spelt in manager.installed().items() if upstream(spelt) in versions)


def _missing(
    manager: PackageManager, catalogue: Catalogue, names: list[str], plan: DriverPlan
) -> dict[str, str | None]:
    installed, version = manager.installed(), str(plan.version)
    missing = [name for name in names if upstream(installed.get(name, "")) != version]
    for name in missing:
        if version not in catalogue.versions(name):
            raise Refusal(f"the repository has no {name} {version} to match the installed driver")
    return {name: catalogue.versions(name)[version] for name in missing}


def _old_set(manager: PackageManager, catalogue: Catalogue, facts: Facts, plan: DriverPlan) -> dict[str, str | None]:
    """Each package of another driver follows to the new version, or goes if it was renamed. No solver has to guess."""
    installed, old = manager.installed(unfinished=True), facts.stack or Stack()
    versions = {old.driver and old.driver.version, old.library} - {plan.version}
    names = [
        name for name, spelt in installed.items() if upstream(spelt) in versions and DRIVER_PACKAGE.fullmatch(name)
    ]
    # The new plan names its own kernel module, which may be of the other kind.
    return {
        name: REMOVE if "dkms" in name else catalogue.versions(name).get(str(plan.version), REMOVE) for name in names
    }


def _persistence(catalogue: Catalogue, packaging: Packaging, plan: DriverPlan) -> dict[str, str | None]:
    """At the driver's version. Debian's own has a version of its own."""
    names = packaging.persistence(plan.branch or 0)
    exact = ({name: spelt} for name in names if (spelt := catalogue.versions(name).get(str(plan.version))))
    return dict(next(exact, None) or dict.fromkeys(filter(catalogue.has, names[:1])))


def _for_kernels(
    manager: PackageManager, catalogue: Catalogue, packaging: Packaging, plan: DriverPlan, running: str, booting: str
) -> list[str]:
    """Headers, or signed modules, for the installed kernels and for those to come. DKMS brings the compiler."""
    names = sorted({name for kernel in {running, booting} for name in manager.kernel_headers(kernel)})
    if packaging.signed:
        module = f"-modules-nvidia-{plan.branch}-server{'-open' * (plan.module == 'open')}-"
        names = [name.replace("-headers-", module) for name in names]
    names = list(filter(catalogue.has, names))
    has_headers = not packaging.signed and manager.host.exists(f"/lib/modules/{booting}/build")
    if not has_headers and not any(booting.removesuffix("+64k") in name for name in names):
        what = "a signed module" if packaging.signed else "headers"
        raise Refusal(f"no repository has {what} for kernel {booting}: update the kernel, and run again")
    return names


def _build(site: Site, packaging: Packaging, plan: DriverPlan) -> None:
    """For each kernel that has headers and no module."""
    changes, facts = site.changes, site.facts("stack")
    for kernel in (
        (facts.stack or Stack()).unbuilt_for(facts.system.kernel, plan.version) if not packaging.signed else ()
    ):
        if changes.host.exists(f"/lib/modules/{kernel}/build"):
            source = f"{packaging.dkms_name(str(plan.module))}/{plan.version}"
            changes.attempt(["dkms", "install", source, "--force", "-k", kernel], INSTALL_SECONDS)
    if not changes.dry_run:
        _confirm(site, packaging, plan)


def _confirm(site: Site, packaging: Packaging, plan: DriverPlan) -> None:
    """The kernel that boots next must have the module."""
    facts = site.facts("stack")
    stack = facts.stack or Stack()
    kernel = str(stack.next_kernel or facts.system.kernel)
    if kernel in stack.unbuilt_for(facts.system.kernel, plan.version):
        raise ChangeError(
            _compiler_errors(site.changes.host, packaging, plan)
            or f"the packages are installed, but kernel {kernel} has no {plan.version} module"
        )
    for tool in ("nvidia-smi", "nvidia-persistenced"):
        if not find_tool(tool):
            raise ChangeError(f"driver {plan.version} is installed, but its packages brought no {tool}")


def _compiler_errors(host: Host, packaging: Packaging, plan: DriverPlan) -> str | None:
    log = f"/var/lib/dkms/{packaging.dkms_name(str(plan.module))}/{plan.version}/build/make.log"
    errors = re.findall(r"^.*(?:error:|ERROR:|: not found).*$", host.text(log) or "", re.MULTILINE)
    return (
        f"DKMS could not build driver {plan.version}:\n" + "\n".join(line[:300] for line in errors[:4])
        if errors
        else None
    )
