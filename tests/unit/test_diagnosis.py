"""From what was seen of a job to its verdict. tests/profile plants the same causes in real jobs, but has no GPU."""

import json

import pytest

from plugins.module_utils.profiling import cluster, page, text
from plugins.module_utils.profiling.diagnosis import as_json, diagnose
from plugins.module_utils.profiling.observation import (
    Activity,
    GpuLoad,
    Limits,
    Network,
    Observation,
    Rank,
    Source,
    Waits,
)

MIB = 1 << 20
IDLE_WORKERS = Activity(cpu=0.2, wakeups=30, read_bytes=MIB, waits=Waits(queue=0.8))
BUSY_WORKERS = Activity(cpu=1.0, wakeups=5, read_bytes=MIB)
SPINNING = Activity(cpu=1.0, wakeups=5)  # as a rank does while it waits for its GPU
HUNGRY = Activity(cpu=0.45, wakeups=20, waits=Waits(lock=0.55))
ASLEEP = Activity(waits=Waits(queue=1))


def rank(number, busy=0.98, main=SPINNING, workers=IDLE_WORKERS, gpu=None, **more):
    load = GpuLoad(number % 8, f"0000:{number % 8:02}:00.0", busy, 0.4, 1980, 1980, 0.8)._replace(**(gpu or {}))
    healthy = Rank(4000 + number, number, "job", 8, "nccl", 10, main, 2, workers, [load], True, Limits("0-95"))
    return healthy._replace(**more)


def job(ranks=range(8), odd=None, seen=None, **of_each):
    """`odd` is what rank 3 has in the place of the others' values."""
    members = [rank(number, **{**of_each, **(odd if odd and number == 3 else {})}) for number in ranks]
    return Observation(10, members, granted_cores=96, idle_cores=70, machine_cores=96)._replace(**(seen or {}))


STARVED = {"busy": 0.48, "main": HUNGRY}
ON_THE_NAS = {"sources": [Source("/nas", "nfs4", "nas.example:/x", "/nas/1.jpg", 1, 16 * MIB, 41)]}
IN_A_COLLECTIVE = {"busy": 1, "workers": ASLEEP, "gpu": {"memory_busy": 0, "power_share": 0.17}}
FAULTING = Activity(cpu=0.2, major_faults=300, waits=Waits(storage=0.8))
CASES = {
    "healthy": (job(), "none", "busy 98%"),
    "busy workers beside busy GPUs": (job(workers=BUSY_WORKERS), "none", "Nothing"),
    "a full page cache beside busy GPUs": (job(workers=FAULTING, limits=Limits(memory_limit_hits=9)), "none", ""),
    "no core for more workers": (
        job(workers=BUSY_WORKERS, seen={"granted_cores": 24, "idle_cores": 0}, **STARVED),
        "loader_cpu",
        "No core is left",
    ),
    "a quota leaves no core for more workers": (
        job(workers=BUSY_WORKERS, limits=Limits("0-95", quota_cores=20), **STARVED),
        "loader_cpu",
        "No core is left",
    ),
    "a slow NAS": (
        job(workers=Activity(0.1, read_bytes=MIB, waits=Waits(storage=0.9)), seen=ON_THE_NAS, **STARVED),
        "storage",
        "/nas (nfs4, nas.example:/x), where a read took 41 ms",
    ),
    "an object store": (job(workers=Activity(0.1, waits=Waits(socket=0.9)), **STARVED), "storage", "for a server"),
    "a mapped dataset's first epoch": (job(workers=FAULTING, **STARVED), "storage", "for reads"),
    "swapping": (job(workers=FAULTING, swapped_bytes=MIB, seen={"swap_ins": 900}, **STARVED), "memory", "in swap"),
    "eight ranks on four cores": (
        job(workers=Activity(cpu=0.2, run_queue=0.8), limits=Limits("0-3"), **STARVED),
        "cpu_contention",
        "24 processes on 4 of 96 CPUs",
    ),
    "small kernels": (job(busy=0.4), "main_process", "CUDA graphs"),
    "TCP": (job(seen={"network": Network(900e6, 900e6, rdma=0)}), "communication", "over TCP"),
    "RDMA": (job(seen={"network": Network(30e6, 30e6, rdma=9e9)}), "none", ""),
    "a dataset that arrives over TCP": (job(seen={"network": Network(25e6, 900e6, rdma=0)}), "none", ""),
    "TCP on a node with no RDMA": (job(seen={"network": Network(900e6, 900e6)}), "none", ""),
    "the others spin in NCCL for a starved rank": (
        job(odd={"workers": BUSY_WORKERS, **STARVED}),
        "straggler",
        "rank 3 (pid 4003) was busy 48%",
    ),
    "one hot GPU": (job(odd={"gpu": {"clock_mhz": 1100}}), "straggler", "1100 MHz"),
    "all ranks spin": (job(**IN_A_COLLECTIVE), "hang", "spin in a collective"),
    "all ranks but one spin": (
        job(odd={"busy": 0, "main": Activity(waits=Waits(timer=1))}, **IN_A_COLLECTIVE),
        "hang",
        "py-spy dump --pid 4003",
    ),
    "a long kernel at full power": (job(busy=1, workers=ASLEEP, gpu={"memory_busy": 0}), "none", ""),
    "idle GPUs for no visible reason": (job(**STARVED), "unknown", "gpunode profile -- COMMAND"),
    "a model that runs on the CPU": (job(gpus=[], has_gpu_open=False), "none", ""),
    "a wait for workers that were not found": (
        job(gpus=[], has_gpu_open=False, worker_count=0, main=Activity(0.03, wakeups=9, waits=Waits(queue=0.97))),
        "unknown",
        "waits for its input",
    ),
    "a dataset that sleeps, with no workers": (
        job([0], gpus=[], has_gpu_open=False, worker_count=0, main=Activity(0.01, wakeups=50, waits=Waits(timer=0.99))),
        "unknown",
        "slept or waited for a server 99% of the time",
    ),
    "a dataset that asks a server, with no workers": (
        job(busy=0.1, worker_count=0, main=Activity(0.1, wakeups=50, waits=Waits(socket=0.9))),
        "unknown",
        "give the DataLoader workers",
    ),
    "a rank that sleeps until its busy GPU is done": (
        job(worker_count=0, main=Activity(0.1, wakeups=50, waits=Waits(timer=0.9))),
        "none",
        "",
    ),
    "a compiled function hides the forward pass": (
        job(
            gpus=[],
            phases={"loader": 0.01, "forward": 0, "backward": 0.6, "optimizer": 0.05, "other": 0.34},
            step_seconds=0.01,
        ),
        "none",
        "",
    ),
    "a job that slept and ended well": (
        job(seen={"exit_status": 0}, **IN_A_COLLECTIVE),
        "unknown",
        "exited successfully",
    ),
    "MIG": (job(busy=None), "unknown", "too little could be seen"),
    "a job that ended at once": (job(seconds=0.1, seen={"seconds": 0.1}), "unknown", "ended"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(name):
    seen, right, words = CASES[name]
    verdict = diagnose(seen)
    assert (verdict.bottleneck, words in f"{verdict.evidence} {verdict.remedy}") == (right, True), verdict
    assert verdict.remedy or right == "none"
    assert text.render(as_json("gpu1", seen)).startswith(f"Bottleneck: {text.TITLES[right]}\n")


def test_the_remedy_has_the_machines_own_numbers():
    assert text.verdict_lines(as_json("gpu1", job(workers=BUSY_WORKERS, **STARVED))) == [
        "Bottleneck: the data loader",
        "GPUs 0-7 were busy 48% of the time. All 16 loader workers ran at 100% of a core, while 70 cores were idle.",
        "-> Raise num_workers from 2 to about 5 for each rank.",
    ]


@pytest.mark.parametrize(
    ("changes", "last_evidence", "first_remedy"),
    [
        ({"seen": {"granted_cores": 24, "idle_cores": 0}}, "while no core was idle.", "No core is left"),
        (
            {"seen": {"granted_cores": 96, "idle_cores": 0}},
            "Other programs, or the job's other threads, used 76.4 of the 96 cores.",
            "Look in `top` for what else uses the cores, and stop it if you can. Otherwise no core is left",
        ),
        (
            {"seen": {"granted_cores": 96, "idle_cores": 8}},
            "Other programs, or the job's other threads, used 68.4 of the 96 cores.",
            "Look in `top`",
        ),
        ({"limits": Limits("0-95", quota_cores=20)}, "The job's cgroup allows only 20 cores.", "No core is left"),
        (
            {"limits": Limits("0-95", quota_cores=28)},
            "The job's cgroup allows only 28 cores.",
            "Raise num_workers from 2 to 3",
        ),
    ],
    ids=["the job itself", "a neighbour", "a neighbour that leaves some", "a quota", "a quota that leaves some"],
)
def test_a_loader_that_lacks_cores_is_told_what_took_them(changes, last_evidence, first_remedy):
    verdict = diagnose(job(workers=BUSY_WORKERS, **STARVED, **changes))
    assert verdict.evidence.endswith(last_evidence)
    assert verdict.remedy.startswith(first_remedy)


def test_heat_and_far_memory_are_told_beside_the_verdict():
    found = as_json("gpu1", job(odd={"gpu": {"slowdowns": ["heat"]}, "remote_memory": 0.9}))
    assert [finding["check"] for finding in found["findings"]] == ["profile.clocks", "profile.numa"]


def test_a_files_name_stays_text():
    source = Source("/nas/<b>\x1b[2J", "nfs4", "</td><script>", "/nas/<img src=x>\n", 1)
    seen = job(workers=Activity(waits=Waits(storage=1)), seen={"sources": [source]}, **STARVED)
    html = page.render(as_json("<i>", seen))
    assert ([tag for tag in ("<b>", "<script", "<img", "<i>") if tag in html], "&lt;img src=x&gt;" in html) == (
        [],
        True,
    )
    assert "\x1b" not in text.render(as_json("gpu1", seen))


def of_two_nodes(first, second):
    return cluster.combine(
        {host: json.loads(json.dumps(as_json(host, seen))) for host, seen in (("gpu1", first), ("gpu2", second))}
    )


def test_a_node_whose_ranks_are_all_slow_is_named_with_its_cause():
    found = of_two_nodes(job(), job(range(8, 16), workers=BUSY_WORKERS, **STARVED))
    assert (found["bottleneck"], found["slow_hosts"], found["slow_ranks"]) == ("straggler", ["gpu2"], [*range(8, 16)])
    assert "num_workers" in found["remedy"]


def test_the_node_that_a_hang_started_on_is_named():
    stuck = {"busy": 0, "main": Activity(waits=Waits(timer=1))}
    found = of_two_nodes(job(range(8, 16), **IN_A_COLLECTIVE), job(odd=stuck, **IN_A_COLLECTIVE))
    assert (found["bottleneck"], found["slow_hosts"], found["slow_ranks"]) == ("hang", ["gpu2"], [3])


@pytest.mark.parametrize(("changes", "right"), [({}, "none"), ({"workers": BUSY_WORKERS, **STARVED}, "loader_cpu")])
def test_nodes_that_agree(changes, right):
    found = of_two_nodes(job(**changes), job(range(8, 16), **changes))
    assert (found["bottleneck"], "gpu2 had the same verdict" in found["evidence"]) == (right, True)
