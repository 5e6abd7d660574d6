"""`make demo`: the real site.yml on three disposable containers, and then a repair and a profile."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.gpu_tools import dcgmi_for_repairs

from . import machines
from .containers import Fleet
from .workspace import HOME, PROJECT, STANDINS, install_tools, say

REPORT = HOME / "demo-report"
EXPECTED = {"hgx-healthy": "READY", "workstation": "READY", "hgx-bad-link": "REFUSED"}
JOB = STANDINS / "starved_job.py"
PLANT_REMAP = "sed -i '0,/<remapped_row_pending>No/s//<remapped_row_pending>Yes/' /lab/nvidia-smi/xml"
INTRODUCTION = """\
The demo runs the real site.yml on three containers, repairs a GPU on one, profiles a job, and removes the containers.
It installs podman, runc, mmdebstrap, apt-utils, rpm, createrepo-c, gpg and ssh with apt if they are missing, and builds an image."""
SIMULATED = """\
Real: Ansible, the roles and modules, the gpunode command, apt with signature checks, and systemd.
Simulated: the hardware (a generated /sys), NVIDIA's packages (real names, stand-in contents), dkms, modprobe, dcb,
dmesg, ipmitool, nvidia-smi, DCGM, and the training job.
A container can't build RAID: `make test-vm` does, on a real kernel."""


def fleet_of_three():
    workstation, bad_link = machines.workstation(), machines.hgx_h100()
    machines.turn_resizable_bar_off(workstation)
    bad_link.gpus[5].width = 8
    healthy = machines.hgx_h100()
    healthy.files = {"/lab/bin/dcgmi": dcgmi_for_repairs(healthy.gpus), "/lab/job.py": JOB.read_text()}
    return dict(zip(EXPECTED, (healthy, workstation, bad_link)))


def main() -> int:
    print(INTRODUCTION, flush=True)
    if os.geteuid():
        say("Containers with systemd need root, so this goes on under sudo")
        os.execvp("sudo", ["sudo", "--preserve-env=PYTHONPATH", sys.executable, "-m", "lab", "demo"])
    install_tools("containers")
    fleet = Fleet("demo")
    try:
        fleet.image()
        say("Starting a healthy HGX node, a workstation with Resizable BAR off, and an HGX node with a GPU at x8")
        fleet.start(fleet_of_three())
        say("ansible-playbook site.yml. Expect it to report errors for hgx-bad-link, and to refuse that node")
        status, output = _play(fleet)
        say("GPU 0 of hgx-healthy gets a memory fault, which a reset fixes. The simulated GPU test ends at once")
        fleet.shell("hgx-healthy", PLANT_REMAP)
        _show(fleet, "gpunode check --only gpu")
        repair = _show(fleet, "gpunode repair")
        say("A training job with a slow data loader starts")
        job = fleet.shell("hgx-healthy", "python3 /lab/job.py >/dev/null 2>&1 & echo $!").strip()
        profile = _show(fleet, f"gpunode profile --pid {job} --seconds 5 | sed '/^Not seen/,$d'")
    finally:
        say("Removing the containers")
        fleet.remove()
    ended = dict(re.findall(r"^([\w-]+): ([A-Z ]+)$", output, re.MULTILINE))
    as_expected = ended == EXPECTED and "bios.resizable_bar" in output and "pcie.link_width" in output and status != 0
    as_expected = as_expected and "Action:   reset" in repair and profile.startswith("Bottleneck: ")
    print(f"\n{SIMULATED}\n\nOpen {REPORT}/report.html in a browser.")
    print(
        "As it should be: two hosts are ready, site.yml refused the third, and a reset fixed the GPU."
        if as_expected
        else f"The demo went wrong: expected {EXPECTED}, a reset and a bottleneck"
    )
    return 0 if as_expected else 1


def _show(fleet, command):
    output = fleet.shell("hgx-healthy", f"{command} 2>&1 || true")
    print(f"\nhgx-healthy# {command}\n{output}", flush=True)
    return output


def _play(fleet):
    argv = [
        Path(sys.executable).with_name("ansible-playbook"),
        "-i",
        fleet.inventory,
        "-i",
        "inventories/demo",
        "site.yml",
        f"--extra-vars={json.dumps({'gpunode_report_dir': str(REPORT)})}",
    ]
    lines = []
    with subprocess.Popen(
        argv, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as play:
        for line in play.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return play.returncode, "".join(lines)
