"""The command as a node has it, with its own way to import and to end."""

import json
import os
import subprocess
import sys

import pytest

from lab import machines
from support.installed import install
from support.simulation import provisioned


@pytest.fixture
def installed(tmp_path):
    program = install(tmp_path / "opt")
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, text=True)


def test_it_answers_in_full_and_with_the_verdicts_status(installed, simulate, gpunode):
    machine = provisioned(machines.hgx_h100())
    machine.gpus[5].width = 8
    arguments = ("check", "--format", "json", "--only", "pcie", "gpu", "--root", simulate(machine).root)
    ran, (status, out, _) = installed(*arguments), gpunode(*arguments)
    assert (ran.returncode, ran.stderr, status) == (1, "", 1)
    assert json.loads(ran.stdout)["findings"] == json.loads(out)["findings"]


@pytest.mark.parametrize("damage", ["none", "empty", "cut short", "missing"])
def test_damaged_bytecode_costs_only_time(installed, tmp_path, damage):
    compiled = tmp_path / f"opt/lib/gpunode_engine/cli/__pycache__/main.{sys.implementation.cache_tag}.pyc"
    compiled.write_bytes(compiled.read_bytes()[: {"empty": 0, "cut short": 10}.get(damage)])
    if damage == "missing":
        compiled.unlink()
    assert installed("--version").stdout.startswith("gpunode 0.")


@pytest.mark.parametrize(("name", "seconds_later"), [("GPUNODE", 5), ("gpunode-patched", 0)])
def test_a_file_that_was_edited_on_the_node_is_the_one_that_runs(installed, tmp_path, name, seconds_later):
    source = tmp_path / "opt/lib/gpunode_engine/cli/main.py"
    then = source.stat().st_mtime + seconds_later
    source.write_text(source.read_text().replace("gpunode {VERSION}", name + " {VERSION}"))
    os.utime(source, (then, then))
    assert installed("--version").stdout.split()[0] == name
