"""Installs a CUDA toolkit, and puts it on the PATH and in the loader's cache."""

from __future__ import annotations

from ..facts.node import Facts
from ..knowledge.distros import family_of, toolkit_package
from ..plans.cuda import CudaPlan, plan_cuda
from ..plans.driver import plan_driver
from ..spec.model import CudaPins, DriverPins
from . import driver
from .repository import open_repository
from .site import Site

PROFILE, LOADER = "/etc/profile.d/gpunode-cuda.sh", "/etc/ld.so.conf.d/gpunode-cuda.conf"


def converge(site: Site, pins: CudaPins, driver_pins: DriverPins) -> CudaPlan:
    facts, changes = _without_unfinished(site, site.facts(*driver.SECTIONS)), site.changes
    plan = plan_cuda(facts, pins, plan_driver(facts, driver_pins))
    if plan.action == "none":
        return plan
    if plan.action == "install":
        manager, repository = site.packages(facts), open_repository(facts, site.origin)
        with manager.preview(repository) as catalogue:
            chosen = driver.resolve(facts, driver_pins, catalogue)
            plan = plan_cuda(facts, pins, chosen, lambda version: bool(catalogue.versions(toolkit_package(version))))
            wanted = catalogue.rehearse({toolkit_package(str(plan.version)): None})
        manager.require_consent(wanted)
        manager.add(repository)
        manager.install(wanted)
    home = f"/usr/local/cuda-{plan.version}"
    changes.write(PROFILE, f'# Written by gpunode.\nexport CUDA_HOME={home}\nexport PATH="$CUDA_HOME/bin:$PATH"\n')
    changes.write(LOADER, f"{home}/lib64\n")
    if LOADER in changes.files or (changes.host.changed_at(LOADER) or 0) > (
        changes.host.changed_at("/etc/ld.so.cache") or 0
    ):
        changes.run(["ldconfig"])
    return plan


def _without_unfinished(site: Site, facts: Facts) -> Facts:
    """An installation that was interrupted may have got as far as nvcc. A runfile's toolkit has no packages at all."""
    if not (facts.stack and facts.stack.cuda_toolkits and family_of(facts.system)):
        return facts
    manager = site.packages(facts)
    begun, done = manager.installed(unfinished=True), manager.installed()
    names = {version: toolkit_package(version) for version in facts.stack.cuda_toolkits}
    whole = (version for version, name in names.items() if name in done or name.replace("toolkit", "nvcc") not in begun)
    return facts._replace(stack=facts.stack._replace(cuda_toolkits=tuple(whole)))
