"""Runs the probes side by side under one deadline. One that fails or hangs leaves a gap, and the rest go on."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..facts.node import Facts
from ..host.base import Gap, Host
from ..host.live import DEFAULT_DEADLINE
from . import (
    board,
    cpu,
    frameworks,
    kernel_log,
    memory,
    network,
    nvidia_smi,
    pci,
    roce,
    stack,
    storage,
    system,
    topology,
)

PROBES: dict[str, Callable[[Host], object]] = {
    "system": system.probe,
    "pci": pci.probe,
    "cpu": cpu.probe,
    "numa": topology.numa_nodes,
    "memory": memory.probe,
    "network": network.probe,
    "roce": roce.probe,
    "storage": storage.probe,
    "stack": stack.probe,
    "smi": nvidia_smi.probe,
    "nvlinks": nvidia_smi.probe_nvlinks,
    "kernel_log": kernel_log.probe,
    "smbios": board.probe_smbios,
    "sensors": board.probe_sensors,
}


def gather(
    host: Host, sections: Iterable[str] = PROBES, seconds: float = DEFAULT_DEADLINE, python: str | None = None
) -> Facts:
    tasks: dict[str, Callable[[], object]] = {section: functools.partial(PROBES[section], host) for section in sections}
    if python:
        tasks["frameworks"] = functools.partial(frameworks.probe, host, python)
    ended = side_by_side(tasks, seconds)
    gaps = {section: str(result) for section, result in ended.items() if isinstance(result, Gap)}
    return Facts(**{section: result for section, result in ended.items() if section not in gaps}, gaps=gaps)


def side_by_side(tasks: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, Any]:
    """Each task's result, or the Gap that it left."""
    results: dict[str, Any] = {}

    def run(name: str) -> None:
        try:
            results[name] = tasks[name]()
        except Gap as gap:
            results[name] = gap
        except Exception as error:
            results[name] = Gap(f"its data made no sense ({type(error).__name__}: {error})")

    # Daemon threads: a read of a wedged device can block for ever, and must not keep the process alive.
    threads = [threading.Thread(target=run, args=(name,), daemon=True) for name in tasks]
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return {name: results.get(name, Gap(f"no answer in {seconds:g} s")) for name in tasks}
