"""gpunode profile"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from typing import TextIO

from ..errors import InputError
from ..host import launch
from ..host.live import LiveHost
from ..profiling import attach, diagnosis, text
from ..profiling.observation import Observation
from .console import show, show_on_stderr

DEFAULT_SECONDS = 10.0
# How an earlier profile begins, in each format.
OWN_FILE = re.compile(
    r'Bottleneck: |<!DOCTYPE html>.*<title>gpunode profile|\{\s*"format": 1,[^{]*"bottleneck"', re.DOTALL
)
HEADER_LENGTH = 1000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gpunode profile",
        usage="%(prog)s [--pid PID | --job ID] [--seconds N] [--format FORMAT] [-o FILE] [-- COMMAND...]",
        description="Finds what limits a training job. Samples the processes that you name, or else those on "
        "the GPUs, or else those that run PyTorch. "
        "With a COMMAND, runs that job and also splits each training step into phases.",
        allow_abbrev=False,
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--pid", type=int, help="this process and its children")
    target.add_argument("--job", metavar="ID", type=int, help="this Slurm job's processes on this node")
    parser.add_argument(
        "--seconds", metavar="N", type=_seconds, default=DEFAULT_SECONDS, help="how long to sample (default: 10)"
    )
    parser.add_argument("--format", choices=("text", "json", "html"), default="text")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write to FILE instead of standard output (standard error with COMMAND)"
    )
    return parser


def main(arguments: list[str]) -> int:
    has_command = "--" in arguments
    split = arguments.index("--") if has_command else len(arguments)
    options = _parser().parse_args(arguments[:split])
    command = arguments[split + 1 :]
    if has_command and (not command or options.pid is not None or options.job is not None):
        raise InputError("name a command after --, or else a running job with --pid or --job")
    if options.output:
        _require_writable(options.output)
    host = LiveHost(tool_seconds=attach.TOOL_SECONDS)

    if not has_command:
        job = None if options.job is None else str(options.job)
        _report(attach.observe(host, options.seconds, options.pid, job), options, sys.stdout)
        return 0
    return _profile_command(host, command, options)


def _profile_command(host: LiveHost, command: list[str], options: argparse.Namespace) -> int:
    from ..profiling import wrapped_job  # imports are a large part of what sampling costs the node

    status, seen = wrapped_job.run(host, command, options.seconds)
    try:
        if seen.ranks or status not in (launch.NOT_FOUND, launch.NOT_EXECUTABLE):
            _report(seen, options, sys.stderr)
    except Exception as error:  # whatever it is, the exit status is the job's
        show_on_stderr(f"gpunode: no profile was made: {error}")
    return wrapped_job.end_as(status)


def _report(seen: Observation, options: argparse.Namespace, stream: TextIO) -> None:
    profile = diagnosis.as_json(os.uname().nodename, seen)
    if options.format == "json":
        report = json.dumps(profile, indent=2)
    elif options.format == "html":
        from ..profiling import page

        report = page.render(profile)
    else:
        has_blocks = options.output or (stream.encoding or "").lower() == "utf-8"
        report = text.render(profile, text.BLOCKS if has_blocks else text.ASCII_BLOCKS)
    if not options.output:
        show(report, stream)
        return
    try:
        with open(options.output, "w", encoding="utf-8") as file:
            print(report, file=file)
    except OSError as error:
        raise InputError(f"{options.output}: {error.strerror}") from None


def _require_writable(path: str) -> None:
    """Asked before the job, which may run for days. A profile may replace an earlier one, but no other file."""
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else os.path.dirname(path) or ".", os.W_OK):
        raise InputError(f"{path} can't be written")
    if os.path.isfile(path) and os.path.getsize(path):
        with open(path, errors="replace") as old:
            if not OWN_FILE.match(old.read(HEADER_LENGTH)):
                raise InputError(f"{path} exists and is not a profile, so it was left alone")


def _seconds(given: str) -> float:
    if not given.replace(".", "", 1).isdecimal() or not 1 <= float(given) <= attach.MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"must be a number from 1 to {attach.MAX_SECONDS}, not {given!r}")
    return float(given)
