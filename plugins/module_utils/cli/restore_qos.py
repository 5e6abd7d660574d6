"""gpunode restore-qos"""

from __future__ import annotations

import argparse

from ..apply.roce import restore
from ..host.changes import Changes
from ..host.live import LiveHost


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("gpunode restore-qos", description="Applies the RoCE settings that the role left.")
    parser.add_argument("--allow-disruption", action="store_true", help="bounce links even while the GPUs are in use")
    options = parser.parse_args(arguments)
    changes = Changes(LiveHost(), dry_run=False)
    try:
        unfinished = restore(changes, options.allow_disruption)
    finally:
        print("\n".join(changes.done) or "nothing to change")
    for item in unfinished:
        print(f"not done: {item}")
    return 1 if unfinished else 0
