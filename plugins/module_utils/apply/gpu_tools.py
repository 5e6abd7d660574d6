"""The optional tools around the driver: the container toolkit, DCGM, and monitors."""

from __future__ import annotations

from ..errors import Refusal
from ..host.changes import Changes
from ..host.process import find_tool
from ..knowledge.gpus import architecture_of
from ..knowledge.packages import dcgm_packages
from ..plans.driver import plan_driver
from ..records import NamedTuple
from ..spec.model import DriverPins
from .consent import objection
from .driver import SECTIONS
from .site import Site
from .system import enable_service

TURING = (7, 5)
DOCKER_CONFIG = "/etc/docker/daemon.json"
CONTAINERD_CONFIGS = ("/etc/containerd/conf.d/99-nvidia.toml", "/etc/containerd/config.toml")


class Tools(NamedTuple):
    containers: list[str]  # docker, containerd, cdi
    dcgm: bool
    monitors: bool


def converge(site: Site, tools: Tools, driver: DriverPins) -> list[str]:
    """Returns what is pending."""
    facts, changes = site.facts(*SECTIONS), site.changes
    gpus, branch = facts.pci.nvidia_gpus if facts.pci else (), plan_driver(facts, driver).branch
    if not branch:
        return []
    for runtime in tools.containers:
        if runtime != "cdi" and not find_tool(runtime):
            raise Refusal(f"gpu_tools_containers names {runtime}, which is not installed")
    has_old_gpus = any(
        (architecture := architecture_of(gpu.device)) and architecture.capability < TURING for gpu in gpus
    )
    names = ["nvidia-container-toolkit"] * bool(tools.containers) + dcgm_packages(branch, has_old_gpus) * tools.dcgm
    manager = site.packages(facts)
    if missing := [name for name in names if name not in manager.installed()]:
        site.install_from_nvidia(facts, lambda catalogue: dict.fromkeys(missing))
    manager.ensure(["nvtop", "htop"] * tools.monitors)
    is_running = bool(facts.stack and facts.stack.loaded)
    if tools.dcgm:
        enable_service(changes, "nvidia-dcgm", start=is_running)
    if "cdi" in tools.containers:
        # From release 1.18 these units write the specification anew whenever the driver changes.
        enable_service(changes, "nvidia-cdi-refresh.path", start=True)
        enable_service(changes, "nvidia-cdi-refresh.service", start=False)
        if is_running and not changes.host.exists("/var/run/cdi/nvidia.yaml"):
            changes.run(["systemctl", "start", "nvidia-cdi-refresh.service"])
    if "docker" in tools.containers:
        _docker(changes)
    return _containerd(site) if "containerd" in tools.containers else []


def _docker(changes: Changes) -> None:
    if '"nvidia"' not in changes.contents(DOCKER_CONFIG):
        changes.run(["nvidia-ctk", "runtime", "configure", "--runtime=docker"])
    # Docker takes new runtimes at a reload, which stops no container.
    runtimes = changes.host.run("docker", "info", "--format", "{{json .Runtimes}}")
    if runtimes.ok and '"nvidia"' not in runtimes.out:
        changes.run(["systemctl", "reload", "docker"])


def _containerd(site: Site) -> list[str]:
    changes, socket = site.changes, "/run/containerd/containerd.sock"
    is_new = not any("runtimes.nvidia" in changes.contents(path) for path in CONTAINERD_CONFIGS)
    if is_new:
        changes.run(["nvidia-ctk", "runtime", "configure", "--runtime=containerd"])
    if not changes.host.exists(socket) or not (
        is_new or any(changes.is_newer(path, than=socket) for path in CONTAINERD_CONFIGS)
    ):
        return []
    if why := objection(changes.host, site.allow_disruption, only_containers=True):
        return [f"a restart of containerd: {why}"]
    changes.run(["systemctl", "restart", "containerd"])
    return []
