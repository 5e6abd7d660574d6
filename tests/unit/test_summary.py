import pytest

from plugins.module_utils.fleet.names import fold_hosts
from plugins.plugin_utils.endings import Ending, ending_of
from plugins.plugin_utils.summary import render


@pytest.mark.parametrize(
    ("hosts", "folded"),
    [
        (["gpu004", "gpu003", "gpu041", "gpu005"], "gpu[003-005,041]"),
        (["a1.dc1.example", "a2.dc1.example", "desk"], "a[1-2].dc1.example, desk"),
        (["r1-n01", "r1-n02", "r2-n01"], "r1-n[01-02], r2-n01"),
        (["n9", "n10"], "n9, n10"),
    ],
)
def test_hosts_fold_as_in_slurm(hosts, folded):
    assert fold_hosts(hosts) == folded


def test_the_worst_come_first_and_like_hosts_share_an_entry():
    endings = {f"gpu{number:03}": Ending("ready", "8 GPUs") for number in range(1, 500)}
    endings["gpu017"] = ending_of({}, is_in_play=False, provisioned=True, check_mode=False)
    assert render(endings).splitlines() == [
        "gpunode: 499 hosts: 498 ready, 1 unreachable",
        "",
        "gpu017: UNREACHABLE",
        "  it was lost during the run; another run finishes what was begun",
        "",
        "gpu[001-016,018-499]: READY",
        "  8 GPUs",
    ]
