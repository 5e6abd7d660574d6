"""gpunode run"""

from __future__ import annotations

import argparse
import os
import sys

from ..errors import InputError
from ..host import launch
from ..host.base import Gap, Host
from ..host.live import LiveHost
from ..plans.binding import Binding, Rank, plan_binding, rank_in, visible_gpus
from ..probes import launch as probe
from ..values import format_ranges, printable

NOT_EXECUTABLE, NOT_FOUND = 126, 127  # as in a shell


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    rank = rank_in(os.environ, options.local_rank, options.local_size)
    host = _host(options)
    binding = _binding(host, rank)
    if options.dry_run:
        from .run_explanation import explain

        print(explain(host, binding, rank, options.memory, options.format))
        return 0
    if warning := _bind(binding, options.memory):
        print(printable(f"gpunode run: {warning}"), file=sys.stderr, flush=True)
    try:
        launch.become(options.command)
    except OSError as error:
        print(printable(f"gpunode run: {options.command[0]}: {error.strerror}"), file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "gpunode run", description="Runs one rank on the cores and memory next to its GPU."
    )
    parser.add_argument("--local-rank", type=int, metavar="N", help="instead of the launcher's own variable")
    parser.add_argument("--local-size", type=int, metavar="N", help="the number of ranks on this node")
    parser.add_argument(
        "--memory",
        choices=("preferred", "strict", "none"),
        default="preferred",
        help="strict fails allocations once the node is full",
    )
    parser.add_argument("--dry-run", action="store_true", help="explain the binding, and run nothing")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="of --dry-run")
    parser.add_argument("--root", metavar="DIR", default="/", help="with --dry-run: read the files under DIR")
    parser.add_argument("--from", dest="files", metavar="FILE", nargs=1, help="with --dry-run: read a capture")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    options = parser.parse_args(arguments)
    options.command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not options.dry_run and (options.root != "/" or options.files):
        raise InputError("--root and --from describe another machine, so they need --dry-run")
    if not options.dry_run and not any(options.command[:1]):
        raise InputError("name the command to run: gpunode run -- python train.py")
    if min(options.local_rank or 0, options.local_size or 0) < 0:
        raise InputError("--local-rank and --local-size can't be negative")
    return options


def _host(options: argparse.Namespace) -> Host:
    if not options.files:
        return LiveHost(options.root)
    from .saved import load

    _, replay = load(options.files)
    if replay is None:
        raise InputError(
            "no tool's output tells which cores are next to a GPU: record the machine with `gpunode capture`"
        )
    return replay


def _binding(host: Host, rank: Rank) -> Binding:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        gpus, grant = probe.gpus(host, listed), probe.grant(host)
        rank = rank._replace(shares_gpus=rank.shares_gpus or probe.shares_gpus(host, listed, os.getppid()))
    except Gap as gap:
        return Binding(reason=str(gap), is_fault=True)
    return plan_binding(gpus, visible_gpus(gpus, listed), rank, grant)


def _bind(binding: Binding, memory: str) -> str | None:
    """Binding is only an optimisation, so what goes wrong is returned as a warning."""
    if not binding.cpus:
        return f"not bound: {binding.reason}" if binding.is_fault else None
    try:
        launch.bind_cpus(binding.cpus)
    except OSError as error:
        return f"not bound: the kernel refused CPUs {format_ranges(binding.cpus)} ({error.strerror})"
    try:
        if binding.memory_nodes and memory != "none":
            launch.bind_memory(binding.memory_nodes, strict=memory == "strict")
    except OSError as error:
        return f"CPUs are bound, but not memory ({error.strerror})"
    return None
