"""gpunode transfer"""

from __future__ import annotations

import argparse

from ..apply import transfer
from ..host.live import LiveHost
from .options import log

SERVER_SECONDS = 30.0


def main(arguments: list[str]) -> int:
    description = "Stages a dataset, or copies finished checkpoints away, as the role shared_storage declared it."
    parser = argparse.ArgumentParser("gpunode transfer", description=description)
    parser.add_argument("name")
    transfer.run(LiveHost(tool_seconds=SERVER_SECONDS), parser.parse_args(arguments).name, log)
    return 0
