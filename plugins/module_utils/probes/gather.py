"""Runs the probes side by side under one deadline. One that fails or hangs leaves a gap, and the rest go on."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from ..facts.node import Facts
from ..host.base import Gap, Host
from ..host.live import DEFAULT_DEADLINE
from . import board, cpu, kernel_log, memory, network, nvidia_smi, pci, roce, stack, storage, system, topology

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


def gather(host: Host, sections: Iterable[str] = PROBES, seconds: float = DEFAULT_DEADLINE) -> Facts:
    results: dict[str, Any] = {}

    def read(section: str) -> None:
        try:
            results[section] = PROBES[section](host)
        except Gap as gap:
            results[section] = gap
        except Exception as error:
            results[section] = Gap(f"its data made no sense ({type(error).__name__}: {error})")

    # Daemon threads: a read of a wedged device can block for ever, and must not keep the process alive.
    threads = {section: threading.Thread(target=read, args=(section,), daemon=True) for section in sections}
    deadline = time.monotonic() + seconds
    for thread in threads.values():
        thread.start()
    for thread in threads.values():
        thread.join(max(0, deadline - time.monotonic()))
    ended = {section: results.get(section, Gap(f"no answer in {seconds:g} s")) for section in threads}
    gaps = {section: str(result) for section, result in ended.items() if isinstance(result, Gap)}
    return Facts(**{section: result for section, result in ended.items() if section not in gaps}, gaps=gaps)
