"""The gate under the real Slurm."""

from lab import machines
from support.slurm import SLURM, STATE

SITES_OWN = """
    ln -s null /dev/nvidia0; ln -s zero /dev/nvidia1
    printf '#!/bin/sh\\ntouch /tmp/site-ran\\n' >/usr/local/bin/site-prolog; chmod +x /usr/local/bin/site-prolog
    echo Prolog=/usr/local/bin/site-prolog >>/etc/slurm/slurm.conf; scontrol reconfigure
"""
ADOPT = """
    sed -i /^Prolog=/d /etc/slurm/slurm.conf
    cat /etc/gpunode/gate/slurm.conf >>/etc/slurm/slurm.conf
    echo SchedulerParameters=nohold_on_prolog_fail >>/etc/slurm/slurm.conf
    systemctl restart slurmctld slurmd
"""
FAULT = 'echo \'{"expect": {"gpus": 3}}\' >/etc/gpunode/spec.json; rm -f /run/gpunode/*.json'
REPAIR = "echo {} >/etc/gpunode/spec.json; rm -f /run/gpunode/*.json"
HEALTH = "SLURMD_NODENAME=gpu1 /etc/gpunode/gate/health"


def test_a_fault_drains_and_the_job_does_not_run_until_the_repair(lab):
    def shell(script):
        return lab.shell("gpu1", f"cd /tmp; {script}")

    def wait_until(condition):
        shell(f"timeout 120 sh -c 'until {condition}; do sleep 1; done'")

    lab.start({"gpu1": machines.workstation()}, kind="cluster")
    shell(f"{SLURM} {SITES_OWN}")
    gate = {
        "scheduler_gate_schedulers": "slurm",
        "scheduler_gate_resume": True,
        "scheduler_gate_textfile_dir": "/var/lib/metrics",
    }
    first = lab.site("--tags", "nvidia_driver,scheduler_gate", **gate)
    assert "Slurm does not call the gate yet, for HealthCheckProgram, Prolog, Epilog" in first.summary, first.output
    shell(ADOPT)
    wait_until("sinfo | grep -q idle && [ -e /var/lib/metrics/gpunode.prom ] && ! pgrep -f gpunode.gat[e]")
    second = lab.site(
        "--tags", "scheduler_gate", scheduler_gate_site_scripts={"prolog": "/usr/local/bin/site-prolog"}, **gate
    )
    assert (second.status, "does not call the gate" in second.summary) == (0, False), second.output
    assert shell("srun echo ran; ls site-ran") == "ran\nsite-ran\n"

    wait_until("sinfo | grep -q idle")
    shell(f"{FAULT}; sbatch --wrap 'touch job-ran'")
    wait_until("sinfo | grep -q drain && squeue | grep -q PD")
    assert shell(STATE).startswith("drained gpunode check: gpu.count")
    assert shell("ls job-ran 2>/dev/null || true") == ""

    shell(f"{REPAIR}; {HEALTH}; scontrol update JobId=$(squeue -h -o %i) StartTime=now")
    wait_until("[ -e job-ran ] && sinfo | grep -q idle")

    shell("scontrol update NodeName=gpu1 State=DRAIN Reason='bad fan'")
    assert [shell(f"{change}; {HEALTH} >/dev/null; {STATE}") for change in (FAULT, REPAIR)] == ["drained bad fan\n"] * 2

    shell(
        f"scontrol update NodeName=gpu1 State=RESUME; {FAULT}; echo 'raise SystemError' >/opt/gpunode/lib/gpunode_engine/cli/main.py"
    )
    assert shell(f"{HEALTH} >/dev/null 2>&1; srun echo ran") == "ran\n"
    assert "drain" not in shell(STATE)
    assert "prolog: the checker ended with status 1" in shell("journalctl --identifier gpunode")
