"""accept.yml, from installing the tools to the report."""

import json

from lab import machines
from support.playbooks import play


def test_it_installs_fio_runs_it_and_refuses_the_busy_node(lab, tmp_path):
    lab.start({name: machines.workstation() for name in ("gpu1", "gpu2")}, kind="cluster")
    lab.shell("gpu2", "touch /dev/nvidia0; setsid sleep 600 </dev/nvidia0 >/dev/null 2>&1 &")
    settings = {
        "accept_tests": "storage,gpu",
        "accept_step": 1,
        "accept_folders": "/var/tmp",
        "gpunode_report_dir": str(tmp_path),
    }
    run = play(
        "playbooks/accept.yml", lab.inventory, gpunode_thresholds={"accept.storage": {"floor_percent": 0}}, **settings
    )
    assert run.states == {"gpu1": "UNDECIDED", "gpu2": "FAILED"}, run.output
    for words in ("dcgmi is not installed", "the GPUs are in use by sleep", "they need the CUDA toolkit"):
        assert words in run.summary
    assert "This takes about 11 min: storage 4 s, gpu 10 min" in run.output
    assert len(json.loads((tmp_path / "hosts/gpu1.json").read_text())["speeds"]) == 4
    assert lab.shell("gpu2", "command -v fio || true") == ""
