"""For each cause in causes.py, the evidence and a remedy, in this machine's own numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..values import counted, format_ranges, format_size, parse_ranges
from .causes import (
    BLOCKED,
    CPU_CONTENTION,
    LOADER_CPU,
    MAIN_PROCESS,
    MEMORY,
    SATURATED,
    STORAGE,
    cores_used_and_lacked,
    data_wait,
    major_faults,
    storage_wait,
)
from .observation import Observation, Rank, Source, mean

HEADROOM = 1.2  # on the number of workers that would just keep up
MIN_WORKING_SHARE = 0.05  # below it, an estimate would be mostly noise
# What others take of the job's cores is worth naming when it reaches both of these.
MIN_TAKEN_CORES = 0.5
MIN_TAKEN_SHARE = 0.25


class Explanation(NamedTuple):
    evidence: str
    remedy: str


def _loader_cpu(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    evidence, remedy = _too_few_workers(ranks, seen)
    if restarts := sum(rank.new_workers for rank in ranks):
        evidence += (
            f" The loader started {counted(restarts, 'worker')} again during the sample, as it does at each epoch."
        )
        remedy = f"Set persistent_workers=True, and profile again. If that is not enough: {remedy}"
    return Explanation(evidence, remedy)


def _too_few_workers(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    workers = sum(rank.worker_count for rank in ranks)
    idle_cores = round(seen.idle_cores)
    idle = {0: "no core was idle", 1: "1 core was idle"}.get(idle_cores, f"{idle_cores} cores were idle")
    working = _working_share(ranks)
    now = round(workers / len(ranks))
    wanted = math.ceil(HEADROOM * max(now, 1 - working) / working)
    if not workers:
        evidence = (
            "The main process loads the data itself" if ranks[0].seconds >= 1 else "The loader is the slowest phase"
        )
        return Explanation(f"{evidence}.", f"Give the DataLoader about num_workers={wanted} for each rank.")

    cpu = mean([rank.workers.cpu for rank in ranks])
    subject = {1: "The one loader worker", 2: "Both loader workers"}.get(workers, f"All {workers} loader workers")
    if mean([rank.workers.demand for rank in ranks]) < SATURATED / 2:
        evidence = f"{subject} used only {cpu:.0%} of a core, and otherwise slept or waited inside the dataset."
        return Explanation(evidence, f"Raise num_workers from {now} to about {wanted} for each rank.")
    evidence = f"{subject} ran at {cpu:.0%} of a core, while {idle}."
    possible = now + math.floor(_spare_cores(ranks, seen) / len(ranks) + 0.25)
    if possible >= wanted:
        return Explanation(evidence, f"Raise num_workers from {now} to about {wanted} for each rank.")

    cheaper = "make a sample cheaper: decode it ahead of time, or cache it with the Ansible role data_cache"
    if possible > now:
        remedy = f"Raise num_workers from {now} to {possible} for each rank, which is all that the free cores allow."
        remedy += f" The job needs about {wanted} workers, so also {cheaper}."
    else:
        cores = "many more" if working == MIN_WORKING_SHARE else wanted + 1
        remedy = f"No core is left for more workers. Ask for {cores} cores for each rank, or {cheaper}."
    return _with_what_took_the_cores(Explanation(evidence, remedy), ranks, seen)


def _with_what_took_the_cores(shortage: Explanation, ranks: Sequence[Rank], seen: Observation) -> Explanation:
    evidence, remedy = shortage
    if _spare_cores(ranks, seen) < seen.idle_cores:
        return Explanation(f"{evidence} The job's cgroup allows only {ranks[0].limits.quota_cores:.3g} cores.", remedy)
    # Only each process's main thread is sampled, so the job's other threads can't be told from other programs.
    taken = seen.granted_cores - seen.idle_cores - _used_cores(seen)
    if taken < max(MIN_TAKEN_CORES, MIN_TAKEN_SHARE * seen.granted_cores):
        return shortage
    evidence += f" Other programs, or the job's other threads, used {taken:.1f} of the {seen.granted_cores} cores."
    otherwise = f"Otherwise {remedy[0].lower()}{remedy[1:]}"
    return Explanation(evidence, f"Look in `top` for what else uses the cores, and stop it if you can. {otherwise}")


def _working_share(ranks: Sequence[Rank]) -> float:
    """The job's pace, as a share of what it would be with data always at hand."""
    shares = [1 - data_wait(rank) if rank.phases or rank.gpu_busy is None else rank.gpu_busy for rank in ranks]
    return max(mean(shares), MIN_WORKING_SHARE)


def _used_cores(seen: Observation) -> float:
    return sum(cores_used_and_lacked(rank)[0] for rank in seen.ranks)


def _spare_cores(ranks: Sequence[Rank], seen: Observation) -> float:
    quota = ranks[0].limits.quota_cores
    return seen.idle_cores if quota is None else max(0, min(seen.idle_cores, quota - _used_cores(seen)))


def _storage(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    who = "The loader's workers" if ranks[0].worker_count else "The main process"
    share = mean([storage_wait(rank) for rank in ranks])
    rate = sum(rank.read_bytes for rank in ranks)
    if mean([rank.workers.waits.socket for rank in ranks]) > share / 2:
        evidence = (
            f"{who} waited {share:.0%} of the time for a server, and {format_size(seen.network.received)}/s arrived."
        )
        return Explanation(
            evidence, "Raise num_workers so that more requests overlap, or stage the dataset on local NVMe."
        )
    evidence = f"{who} waited {share:.0%} of the time for reads, and got {format_size(rate)}/s."
    if seen.sources:
        evidence += f" {source_described(seen.sources[0])}"
    needed = f"The job needs about {format_size(rate / _working_share(ranks))}/s. " if rate else ""
    remedy = (
        "Stage the dataset on local NVMe (shared_storage_datasets), pack small files into shards, or raise num_workers."
    )
    return Explanation(evidence, needed + remedy)


def source_described(source: Source) -> str:
    latency = f", where a read took {source.latency_ms:.3g} ms" if source.latency_ms is not None else ""
    return (
        f"Its files, such as {source.example}, are on {source.mount} ({source.filesystem}, {source.device}){latency}."
    )


def _memory(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    limits = ranks[0].limits
    evidence = f"The job took {sum(major_faults(rank) for rank in ranks):.0f} major page faults a second"
    if limits.memory_pressure:
        evidence += f", and was stalled for memory {limits.memory_pressure:.0%} of the time"
    if swapped := sum(rank.swapped_bytes for rank in ranks):
        evidence += f". {format_size(swapped)} of the job's memory is in swap"
    use_less = "lower num_workers and prefetch_factor, or read the dataset in order, from shards"
    if limits.memory_limit and limits.memory_limit_hits:
        limit = format_size(limits.memory_limit)
        return Explanation(
            f"{evidence}. The job keeps hitting its cgroup's limit of {limit}.",
            f"Ask for more memory than {limit} (--mem in Slurm). Or {use_less}.",
        )
    return Explanation(f"{evidence}.", f"Stop other processes that use the machine's memory. Or {use_less}.")


def _cpu_contention(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    used = sum(cores_used_and_lacked(rank)[0] for rank in ranks)
    lacked = sum(cores_used_and_lacked(rank)[1] for rank in ranks)
    wanted = math.ceil(used + lacked)
    evidence = (
        f"The job's processes waited for a core {lacked / (used + lacked or 1):.0%} of the time that they could have "
        "run."
    )
    limits = ranks[0].limits
    if limits.quota_cores and limits.throttled >= BLOCKED:
        evidence += f" The job's cgroup allows {limits.quota_cores:.3g} cores"
        evidence += f", and was throttled in {limits.throttled:.0%} of its periods."
        return Explanation(evidence, f"Raise the CPU limit to at least {counted(wanted, 'core')}.")

    cpus = {cpu for rank in ranks for cpu in parse_ranges(rank.limits.cpus)}
    processes = sum(1 + rank.worker_count for rank in ranks)
    evidence += (
        f" The job has {processes} processes on {len(cpus)} of {seen.machine_cores} CPUs ({format_ranges(cpus)})."
    )
    if len(cpus) < seen.machine_cores:
        remedy = f"Give the job at least {counted(wanted, 'core')} (--cpus-per-task in Slurm)."
        return Explanation(evidence, f"{remedy} `gpunode run` gives each rank cores of its own.")
    if used < len(cpus) * 0.7:
        return Explanation(
            f"{evidence} They got only {used:.1f} cores.",
            "Look in `top` for what else uses the cores, and lower OMP_NUM_THREADS.",
        )
    return Explanation(
        evidence,
        f"The job needs {wanted} cores. Lower num_workers, and decode the samples ahead of time or cache them.",
    )


def _main_process(ranks: Sequence[Rank], seen: Observation) -> Explanation:
    evidence = f"The main process ran at {mean([rank.main.cpu for rank in ranks]):.0%} of a core."
    others = [rank.phases["other"] for rank in ranks if rank.phases]
    if others and mean(others) >= BLOCKED and not ranks[0].is_forward_hidden:
        evidence = f"{mean(others):.0%} of a step is outside the loader, the model and the optimizer."
        return Explanation(evidence, "Look at the loop's own code: logging, metrics, .item(), and copies to the GPU.")
    split = " `gpunode profile -- COMMAND` splits its step." if seen.exit_status is None else ""
    if not ranks[0].worker_count:
        workers = max(2, min(8, round(seen.idle_cores / len(ranks))))
        remedy = f"If it loads the data itself, give the DataLoader num_workers={workers} for each rank."
        return Explanation(f"{evidence} The job has no loader workers.", f"{remedy}{split}")
    remedy = "Give the GPU more work for each Python call, with a larger batch, torch.compile or CUDA graphs."
    return Explanation(f"{evidence} The data loader keeps up.", f"{remedy}{split}")


EXPLANATIONS: dict[str, Callable[[Sequence[Rank], Observation], Explanation]] = {
    LOADER_CPU: _loader_cpu,
    STORAGE: _storage,
    MEMORY: _memory,
    CPU_CONTENTION: _cpu_contention,
    MAIN_PROCESS: _main_process,
}
