"""RoCE and host tuning on the real kernel, with two soft-RoCE rails in one subnet."""

import json

import pytest

SECOND_RAIL = """
    mkdir -p /etc/systemd/system/lab-roce.service.d
    printf '%s\\n' '[Service]' 'ExecStart=ip link add rail1 link dcb0 type macvlan' 'ExecStart=ip link set rail1 up' \\
        'ExecStart=rdma link add rxe1 type rxe netdev rail1' 'ExecStart=sleep 8' \\
        'ExecStart=ip address add 198.18.0.2/24 dev rail1' >/etc/systemd/system/lab-roce.service.d/second.conf
    sed -n 's/^ExecStart=//p' /etc/systemd/system/lab-roce.service.d/second.conf | sh -e
"""
CHECKS = ("net.qos", "net.mtu", "net.gid", "net.routes", "net.errors", "nccl.memlock")


def provision(guest):
    run = guest.roles("host_tuning", "roce", roce_mtu=4200)
    assert run.status == 0, run.output
    return run.changed["guest"]


@pytest.fixture(scope="module", autouse=True)
def provisioned(guest):
    guest.shell(SECOND_RAIL)
    assert {check for check, _ in guest.findings(*CHECKS)} == {"net.routes", "nccl.memlock"}
    provision(guest)


def assert_all_is_set(guest):
    assert "3:on" in guest.shell("dcb pfc show dev dcb0")
    assert guest.shell(
        "cat /sys/kernel/config/rdma_cm/rxe?/ports/1/default_roce_tos /sys/class/net/dcb0/mtu"
    ).split() == ["106", "106", "4200"]
    assert [guest.shell(f"ip route get 198.18.0.9 from 198.18.0.{host}").split()[4] for host in (1, 2)] == [
        "dcb0",
        "rail1",
    ]
    assert guest.shell(
        "sysctl -n net.ipv4.conf.rail1.arp_ignore kernel.numa_balancing; ulimit -l; ulimit -n"
    ).split() == ["1", "0", "unlimited", "131072"]
    # The second device has no DCB.
    assert {key: f["observed"] for key, f in guest.findings(*CHECKS).items()} == {
        ("net.qos", "rxe1:1"): "no DCB support"
    }


def test_drift_is_found_and_then_repaired(guest):
    assert_all_is_set(guest)
    guest.shell("dcb pfc set dev dcb0 prio-pfc 3:off; ip link set dcb0 mtu 9000; ip rule delete table 4201")
    assert set(guest.findings(*CHECKS)) >= {("net.qos", "rxe0:1"), ("net.mtu", "rxe0:1"), ("net.routes", "rxe1:1")}
    assert provision(guest) == 1
    assert_all_is_set(guest)


def test_it_all_comes_back_after_a_power_cycle_and_after_a_reload_of_the_driver(guest):
    settled = "timeout 300 sh -c 'until ip rule | grep -q 4201 && ip route show table 4200 | grep -q . && [ $(systemctl is-active gpunode-roce) = inactive ]; do sleep 2; done'"
    guest.shell("cp /root/initrd.img-* /boot")
    guest.power_cycle()
    guest.shell(settled)
    assert_all_is_set(guest)
    guest.shell(f"rdma link delete rxe0; rdma link delete rxe1; rmmod dcbdummy; systemctl restart lab-roce; {settled}")
    assert_all_is_set(guest)
    assert provision(guest) == 0


def test_ib_write_bw_runs_on_the_gid_that_the_facts_name(guest):
    port = json.loads(guest.shell("gpunode facts"))["network"]["rdma_ports"][0]
    test = f"ib_write_bw -d {port['device']} -x {port['gid_index']} -n 20 -s 4096 -F"
    said = guest.shell(f"{test} >/dev/null & until ss -ltn | grep -q 18515; do sleep 1; done; {test} 127.0.0.1; wait")
    assert ":255:255:198:18:00:01" in said
    assert float(said.partition("MsgRate[Mpps]")[2].split()[3]) > 0


def test_a_running_daemon_gets_its_limit_without_a_restart(guest):
    guest.shell(
        "cp /bin/sleep /usr/local/bin/slurmd; systemd-run --unit slurmd slurmd 3000; prlimit --pid $(pidof slurmd) --memlock=65536"
    )
    pid = guest.shell("pidof slurmd")
    assert guest.findings("nccl.memlock")["nccl.memlock", "slurmd"]["status"] == "fail"
    assert guest.roles("host_tuning").status == 0
    assert (guest.findings("nccl.memlock"), guest.shell("pidof slurmd")) == ({}, pid)
