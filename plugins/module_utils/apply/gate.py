"""Hooks the gate into the site's scheduler. The scheduler's own configuration is never edited."""

from __future__ import annotations

import json
import posixpath
import re

from ..errors import Refusal
from ..host.base import Host
from ..host.changes import Changes
from ..plans import gate as files
from ..plans.gate import FOLDER, KEPT, NAME, SETTINGS
from ..probes import launch
from ..probes.tuning import SLURM_CONFS
from ..spec.model import Gate, Spec
from ..spec.parse import spec_as_text
from .drain import slurm_name
from .site import Site
from .system import UNITS, enable_service, install_unit, remove_unit

SERVICE, TIMER = "gpunode-check.service", "gpunode-check.timer"
SCRIPT = 0o755


def converge(site: Site, gate: Gate) -> None:
    """A hook that is turned off stays in place and does nothing: slurm.conf may still name it."""
    changes = site.changes
    if gate.schedulers or gate.textfile_dir or changes.host.exists(KEPT):
        changes.write(KEPT, spec_as_text(Spec(gate=gate)))
    if "slurm" in gate.schedulers:
        _slurm(site, gate)
    if "kubernetes" in gate.schedulers:
        changes.write(f"{FOLDER}/kubernetes", files.hook_script("kubernetes", gate), SCRIPT)
        changes.write(f"{FOLDER}/node-problem-detector.json", files.problem_detector(gate))
    if "nhc" in gate.schedulers:
        changes.write(f"{FOLDER}/nhc", files.hook_script("nhc", gate), SCRIPT)
        changes.write(f"{FOLDER}/nhc.conf", files.nhc_line())
    if gate.textfile_dir:
        changes.make_folder(gate.textfile_dir)
        changes.write(f"{FOLDER}/alerts.yml", files.alert_rules(gate))
        install_unit(changes, site.allow_disruption, SERVICE, files.SERVICE)
        install_unit(changes, site.allow_disruption, TIMER, files.timer(gate))
        enable_service(changes, TIMER, start=True)
    else:
        remove_unit(changes, TIMER)
        changes.remove(f"{UNITS}/{SERVICE}")


def _slurm(site: Site, gate: Gate) -> None:
    changes, configured = site.changes, _configured(site.changes.host)
    by_line = [hook for hook in SETTINGS if _add_hook(changes, hook, configured[hook], gate)]
    changes.write(f"{FOLDER}/health", files.each_of(f"{FOLDER}/health.d"), SCRIPT)
    changes.write(f"{FOLDER}/slurm.conf", files.slurm_lines(by_line, gate))
    if missing := [SETTINGS[hook] for hook in by_line if not any(p.startswith(FOLDER) for p in configured[hook])]:
        changes.warn(
            f"Slurm does not call the gate yet, for {', '.join(missing)}: its lines are in {FOLDER}/slurm.conf"
        )
    facts, gpus = site.facts("pci", "cpu", "numa"), launch.gpus(changes.host, None)
    if gpus and all(gpu.minor is not None for gpu in gpus):
        changes.write(f"{FOLDER}/gres.conf", files.gres_conf(facts, gpus, str(slurm_name(changes.host, "slurm", None))))
    elif gpus:
        changes.warn(f"{FOLDER}/gres.conf is written once the driver is loaded, and has numbered the GPUs")


def _configured(host: Host) -> dict[str, list[str]]:
    """The programs that Slurm runs now. Its controller knows of included files and of configless nodes too."""
    ran = host.run("scontrol", "show", "config")
    conf = ran.out if ran.ok else next(filter(None, map(host.text, SLURM_CONFS)), "")
    if not ran.ok and re.search(r"(?im)^[ \t]*include\b", conf):
        raise Refusal(f"Slurm can't tell which scripts it runs, and slurm.conf includes other files: {ran.complaint}")
    values = {
        hook: re.findall(rf'(?im)^[ \t]*{setting}(?:\[\d+\])?[ \t]*=[ \t]*"?([^\s"#(]+)', conf)
        for hook, setting in SETTINGS.items()
    }
    # A relative name is beside slurm.conf.
    folder = next(filter(host.exists, SLURM_CONFS), SLURM_CONFS[1]).rpartition("/")[0]
    return {hook: [posixpath.join(folder, name) for name in names] for hook, names in values.items()}


def _add_hook(changes: Changes, hook: str, programs: list[str], gate: Gate) -> bool:
    """Into the site's folder of scripts if it has one. If not, slurm.conf needs a line, and True is returned."""
    script, folder = files.hook_script(hook, gate), f"{FOLDER}/{hook}.d"
    theirs = [program for program in programs if not program.startswith(FOLDER)]
    is_adopted = len(theirs) < len(programs)
    patterns = [pattern for pattern in theirs if re.fullmatch(r"[^*?\[]*/[\w.-]*\*[\w.-]*", pattern)]
    if patterns and not is_adopted:
        changes.write(patterns[0].replace("*", NAME), script, SCRIPT)
        return False
    if not is_adopted and any(sign in program for program in theirs for sign in "*?["):
        raise Refusal(f"Slurm's {SETTINGS[hook]} is {theirs[0]}, and gpunode can't tell what name would match that")
    changes.write(f"{folder}/{NAME}", script, SCRIPT)
    relays = [f"{folder}/{name}" for name in reversed(changes.host.names(folder)) if name.endswith("-site")]
    kept = gate.site_scripts.get(hook)
    if kept is None:
        kept = tuple(files.relayed_by(changes.contents(path)) for path in relays) if is_adopted else tuple(theirs)
        if kept:
            declaration = json.dumps({hook: kept})
            changes.warn(
                f"declare scheduler_gate_site_scripts: {declaration}, or a node that is installed anew loses that"
            )
    # Slurm runs a folder's scripts from the last name to the first. What it still runs by itself needs no relay.
    wanted = {
        f"{folder}/{90 - place}-site": name for place, name in enumerate(kept) if not (is_adopted and name in theirs)
    }
    for path in set(relays) - set(wanted):
        changes.remove(path)
    for path, program in wanted.items():
        changes.write(path, files.relay(program), SCRIPT)
    return True
