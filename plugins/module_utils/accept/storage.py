"""fio, on a file of its own and never on a device."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Sequence

from ..checks.acceptance import Speed
from ..checks.model import Finding, Inapplicable, errored, failed, need
from ..knowledge.speeds import FEEDS_A_GPU, GB, Medium
from ..parsers import fio
from ..plans.storage_floors import floors_of
from ..values import GIB, MIB, counted, format_size
from .bench import Bench, Unmeasured

BYTES_A_SECOND = 3 * GIB  # the file's size for each second of a step
MOST_THREADS, LEAST_SIZE = 32, 64 * MIB
REMEDY = "Look for the drive that lags in `iostat -x`, and at its link and its temperature."


def folders(bench: Bench) -> Sequence[str]:
    return bench.options.folders or [volume.mount for volume in bench.spec.storage.volumes]


def seconds(bench: Bench) -> float:
    return 4 * bench.step * len(folders(bench))


def run(bench: Bench) -> Iterator[Finding]:
    if not folders(bench):
        raise Inapplicable("no volume is declared; --dir names a folder")
    bench.tool("fio")
    for folder in folders(bench):
        if not bench.options.folders and not need(bench.facts.storage, "storage").mount_at(folder):
            yield failed(folder, "not mounted", "mounted", "it is not mounted", "`gpunode check` tells why.")
            continue
        try:
            with _nameless_file(bench.host.root + folder, bench.step * BYTES_A_SECOND) as (path, size):
                yield from bench.judged(functools.partial(_measure, bench, folder, path, size))
        except OSError as error:
            yield errored(folder, f"no file can be made there: {error.strerror}", "Name another with --dir.")


@contextlib.contextmanager
def _nameless_file(folder: str, wanted: int) -> Iterator[tuple[str, int]]:
    """With no name, not even a power cut leaves it behind. It takes at most a tenth of the free space."""
    room = os.statvfs(folder)
    size = min(wanted, room.f_bavail * room.f_frsize // 10) // MIB * MIB
    if size < LEAST_SIZE:
        raise Unmeasured(f"{folder} has under {format_size(10 * LEAST_SIZE)} free", "Make room.")
    with tempfile.TemporaryFile(dir=folder, prefix=".gpunode-accept-") as file:
        os.posix_fallocate(file.fileno(), 0, size)
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}", size


def _measure(bench: Bench, folder: str, path: str, size: int) -> list[Speed]:
    def job(name: str, direction: str, **settings: object) -> fio.Job:
        common = {"filename": path, "direct": 1, "ioengine": "libaio", "runtime": bench.step, "fallocate": "none"}
        # As threads: fio's processes would each leave its session.
        argv = ["fio", "--output-format=json", f"--name={name}", "--thread", "--group_reporting"]
        argv += [f"--{key}={value}" for key, value in {**common, **settings}.items()]
        ran = bench.run(f"{folder} {name}", argv, seconds=3 * bench.step + 120)
        if not (ran.ok and (result := fio.parse(ran.out, direction))):
            raise bench.unreadable(f"{folder} {name}", ran)
        return result

    threads = min(len(os.sched_getaffinity(0)), MOST_THREADS)
    write = job("write", "write", rw="write", bs="1M", iodepth=32, size=size, end_fsync=1)
    # What was never written is read as zeros, without the drive.
    written = {"size": write.size, "time_based": 1}
    readers = max(1, min(threads, 8, write.size // (32 * MIB)))
    part = write.size // readers // MIB * MIB
    read = job(
        "read", "read", rw="read", bs="1M", iodepth=16, numjobs=readers, offset_increment=part, size=part, time_based=1
    )
    scattered = job(
        "random", "read", rw="randread", bs="4k", iodepth=64, numjobs=threads, norandommap=1, randrepeat=0, **written
    )
    single = job("latency", "read", rw="randread", bs="4k", iodepth=1, **written)

    floors = floors_of(bench.facts, folder, threads) or Medium("", 0, 0, 0, 0)
    gpus = max(1, len(bench.facts.pci.gpus if bench.facts.pci else ()))
    reading = max((floors.read, floors.name), (gpus * FEEDS_A_GPU, f"to feed {counted(gpus, 'GPU')}"))
    return [
        Speed(f"{folder} write", write.bytes_per_second / GB, "GB/s", floors.write, floors.name, REMEDY),
        Speed(f"{folder} read", read.bytes_per_second / GB, "GB/s", *reading, REMEDY),
        Speed(f"{folder} random read", scattered.iops, "IOPS", floors.iops, floors.name, REMEDY),
        Speed(f"{folder} latency", single.latency, "us", floors.latency, floors.name, REMEDY, advice=True),
    ]
