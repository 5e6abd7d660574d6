"""The active tests' parsers, on every real capture. The expectations were read from the files, by a model."""

import pytest

from plugins.module_utils.parsers import dcgm, fio, nccl_tests, perftest, stress_ng


def test_dcgm(captures):
    def tally(name):
        statuses = [outcome.status for outcome in dcgm.parse((captures / "dcgm" / name).read_text())]
        return {status: statuses.count(status) for status in statuses}

    assert {file.name: tally(file.name) for file in (captures / "dcgm").iterdir()} == {
        "diag-fragment-remap.txt": {"fail": 1},
        "diag-old.txt": {"pass": 4, "fail": 5},
        "diag-r2-8xa100.txt": {"pass": 11},
        "gcm-diag-fail.json": {"pass": 7, "fail": 1, "warn": 1},
        "gcm-diag-pass.json": {"pass": 9},
        "gcm-nvlink-errors-crc.json": {},  # of another subcommand
        "gcm-nvlink-errors-none.json": {},
    }
    detail = dcgm.parse((captures / "dcgm/diag-fragment-remap.txt").read_text())[0].detail
    assert (detail.startswith("GPU 3 has"), detail.endswith("are pending")) == (True, True)


def test_nccl_tests(captures):
    runs = {file.stem: nccl_tests.parse(file.read_text()) for file in (captures / "nccl-tests").iterdir()}
    assert {name: run[:2] for name, run in runs.items()} == {
        "aws-mpirun-tagged": (2147483648, 437.89),
        "deepops-slurm-old-format": (4294967296, 191.56),
        "gke-16xb200-allgather": (8589934592, 260.03),
        "gke-2xh200-allreduce": (8589934592, 31.89),
        "superbench-allgather": (8589934592, 230.07),
        "superbench-allreduce": (8589934592, 235.26),
        "superbench-alltoall": (8589934592, 226.16),
        "superbench-broadcast": (8589934592, 234.7),
        "superbench-reducescatter": (8589934592, 231.52),
    }
    assert {run[2:] for run in runs.values()} == {(0, True)}


def test_fio(captures):
    def iops(name, direction):
        job = fio.parse((captures / "fio" / name).read_text(), direction)
        return job and int(job.iops)

    names = ("fioplot-md-randrw.json", "fioplot-sata-randwrite.json", "superbench-nvme.json")
    assert [iops(name, way) for name in names for way in ("read", "write")] == pytest.approx(
        [40771, 40834, None, 47912, 85139, 85066], abs=1
    )


def test_perftest(captures):
    run = perftest.parse((captures / "infiniband/perftest-loopback-8M_size.log").read_text())
    assert (round(run.value, 1), run.mtu) == (201.8, 4096)


def test_both_of_stress_ngs_ways_to_give_a_rate():
    old, new = (
        "stream: memory rate: 300.00 MB/sec, 40.00 Mflop/sec",
        "stream: memory rate: 200.00 MB read/sec, 100.00 MB write/sec, 9.00 Mflop/sec",
    )
    assert stress_ng.memory_rates(f"{old}\n{new}") == [300 << 20] * 2


def test_transports():
    lines = (
        "0[0] -> 1[1] via P2P/CUMEM/read",
        "[send] via NET/IB/0(1)/GDRDMA",
        "[receive] via NET/AWS Libfabric/3",
        "via SHM/direct/direct",
    )
    assert nccl_tests.transports("\n".join(f"NCCL INFO Channel 00 : {line}" for line in lines)) == {
        "P2P",
        "NET/IB/GDRDMA",
        "NET/AWS Libfabric",
        "SHM",
    }
