"""gpunode run, by the kernel's own account. The guest has CPUs 0-1 and a GPU on node 0, and 2-3 and a GPU on node 1."""

SHOW = "sh -c 'echo $(grep Cpus_allowed_list /proc/self/status; grep stack /proc/self/numa_maps | cut -d\\  -f2)'"
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"


def shown(guest, script):
    return sorted(tuple(line.split()[1:]) for line in guest.shell(script).splitlines() if line.startswith("Cpus"))


def test_ranks_of_the_real_mpirun_get_disjoint_cores_next_to_their_gpus(guest):
    assert shown(guest, f"{MPIRUN} -n 2 gpunode run -- {SHOW}") == [("0-1", "prefer:0"), ("2-3", "prefer:1")]
    assert shown(guest, f"{MPIRUN} -n 4 gpunode run --memory strict -- {SHOW}") == [
        (str(cpu), f"bind:{cpu // 2}") for cpu in range(4)
    ]
    one_gpu = f"CUDA_VISIBLE_DEVICES=1 {MPIRUN} -n 2 gpunode run -- {SHOW}"
    assert shown(guest, one_gpu) == [("2", "prefer:1"), ("3", "prefer:1")]


def test_it_stays_inside_a_cpuset(guest):
    def inside(cpus, nodes, rank):
        scope = f"systemd-run --quiet --scope -p AllowedCPUs={cpus} -p AllowedMemoryNodes={nodes}"
        return f"{scope} gpunode run --local-rank {rank} -- {SHOW} 2>&1"

    assert shown(guest, inside("1-2", "0-1", 0)) == [("1", "prefer:0")]
    assert shown(guest, inside("1-2", "0", 1)) == [("2", "default")]
    assert guest.shell(inside("0-1", "0", 1)).splitlines() == [
        "gpunode run: not bound: the job has no CPU on the GPU's NUMA node 1",
        "Cpus_allowed_list: 0-1 default",
    ]


def test_an_existing_binding_is_left_alone(guest):
    assert shown(guest, f"taskset -c 3 gpunode run --local-rank 0 -- {SHOW}") == [("3", "default")]
