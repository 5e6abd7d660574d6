"""Runs readings side by side, under one deadline."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from ..host.base import Gap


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


def once(read: Callable[[str], object]) -> Callable[[str], object]:
    """Threads that ask for the same thing share one reading of it."""
    locks: dict[str, threading.Lock] = {}
    results: dict[str, object] = {}

    def shared(name: str) -> object:
        with locks.setdefault(name, threading.Lock()):
            if name not in results:
                results[name] = read(name)
            return results[name]

    return shared
