"""Runs the real ansible-playbook, and reads its output as a user would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from lab.workspace import PROJECT


class Run(NamedTuple):
    status: int
    output: str

    @property
    def summary(self):
        return self.output.partition("\ngpunode: ")[2].partition("\nTASK [")[0].partition("\nPLAY RECAP")[0]

    @property
    def states(self):
        return dict(re.findall(r"^(\S.*): ([A-Z ]+)$", self.summary, re.MULTILINE))

    @property
    def changed(self):
        return {
            host: int(count)
            for host, count in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", self.output, re.MULTILINE)
            if host != "localhost"
        }


def play(playbook, *inventories, options=(), **variables):
    argv = [
        Path(sys.executable).with_name("ansible-playbook"),
        playbook,
        *(f"--inventory={path}" for path in inventories),
    ]
    # Molecule sets its own configuration for whatever it starts.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    done = subprocess.run(
        [*argv, *options, "--extra-vars", json.dumps(variables)],
        cwd=PROJECT,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3000,
    )
    assert "DEPRECATION WARNING" not in done.stdout, done.stdout
    return Run(done.returncode, done.stdout)
