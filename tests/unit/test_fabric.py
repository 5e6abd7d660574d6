"""Rails, RoCE and nccl.conf. The real dcb has its turn in the guest."""

import pytest

from lab import machines
from plugins.module_utils.apply import roce
from plugins.module_utils.errors import ChangeError, Refusal
from plugins.module_utils.host.changes import Changes
from plugins.module_utils.plans.nccl import plan_nccl, values_in, with_block
from plugins.module_utils.plans.rails import compute_ports
from plugins.module_utils.plans.roce import plan_roce
from plugins.module_utils.spec.model import Roce
from plugins.module_utils.spec.parse import parse_spec


def converge(simulation, settings=None, dry_run=False, allow_disruption=False):
    changes = Changes(simulation.host, dry_run)
    return roce.converge(changes, simulation.facts(), settings or Roce(), None, allow_disruption), changes.done


@pytest.mark.parametrize("describe", [machines.hgx_h100, machines.hgx_a100])
def test_the_rails_are_chosen_whatever_their_state(simulate, describe):
    machine = describe()
    rails = [nic.hca for nic in machine.rails]
    machine.rails[0].state, machine.rails[1].gbps = "1: DOWN", 100
    assert [port.device for port in compute_ports(simulate(machine).facts())] == rails


def test_nvswitch_management_ports_are_no_rails(simulate):
    machine = machines.hgx_a100()
    machine.rails[0].vpd = b"\x90\x10\x00VA\x06SW_MNG"
    assert len(compute_ports(simulate(machine).facts())) == 7


def test_ports_that_carry_other_traffic_are_spared_unless_named(simulate):
    machine = machines.hgx_h100()
    mounted, bonded, controlling = (nic.interface for nic in machine.rails[:3])
    machine.files["/proc/1/mountinfo"] = "40 30 0:50 / /nas rw - nfs4 nas.example:/x rw,addr=198.18.0.9"
    simulation = simulate(machine)
    (simulation.root / f"sys/class/net/{bonded}/master").symlink_to("../bond0")
    facts = simulation.facts()
    plan = plan_roce(facts, Roce(), controller="198.18.4.20")
    assert plan.spared == {
        mounted: "it carries the mount /nas",
        bonded: "it is part of bond0",
        controlling: "it carries Ansible's connection",
    }
    assert len(plan.ports) == 5
    assert [port.interface for port in plan_roce(facts, Roce(interfaces=(bonded,))).ports] == [bonded]
    with pytest.raises(Refusal, match="did you mean enp65s0f0"):
        plan_roce(facts, Roce(interfaces=("enp65s0f",)))


def test_qos_is_applied_once_and_drift_is_found_and_restored(simulate):
    simulation = simulate(machines.hgx_h100())
    promised = converge(simulation, dry_run=True)[1]
    assert len(simulation.statuses("net.qos", roce={})) == 8
    assert converge(simulation)[1] == promised
    assert simulation.facts().roce.ports["enp65s0f0"] == ((3,), ((26, 3), (48, 6)), (3,), 48, 106)
    assert (converge(simulation)[1], simulation.statuses("net.qos")) == ([], {})

    (simulation.root / "sys/class/net/enp65s0f0/ecn/roce_rp/enable/3").write_text("0")
    assert simulation.statuses("net.qos") == {"mlx5_0:1": "fail"}
    assert roce.restore(Changes(simulation.host, False), allow_disruption=False) == []
    assert simulation.statuses("net.qos") == {}


def test_a_setting_that_dcb_only_pretends_to_make_is_an_error(simulate):
    machine = machines.hgx_h100()
    machine.files["/lab/dcb/enp65s0f0/refuses"] = ""
    with pytest.raises(ChangeError, match="enp65s0f0 reads back DSCP map off, not DSCP map 26:3,48:6"):
        converge(simulate(machine))


def test_what_a_nic_cannot_do_is_reported(simulate):
    machine = machines.hgx_h100()
    machine.rails[0].vendor_driver = False
    machine.files["/lab/dcb/enp65s0f0"] = None
    simulation = simulate(machine)
    assert converge(simulation)[0].unsupported == {"enp65s0f0": ["PFC", "DSCP map", "ECN", "CNP DSCP"]}
    assert simulation.statuses("net.qos") == {"mlx5_0:1": "warn"}


@pytest.mark.parametrize(
    ("process", "allowed", "waiting"), [("python", False, 8), ("python", True, 0), ("nvidia-persiste", False, 0)]
)
def test_pfc_waits_for_an_idle_node(simulate, process, allowed, waiting):
    machine = machines.hgx_h100()
    machine.files.update({"/proc/77/comm": process, "/proc/77/fd/0": ""})
    simulation = simulate(machine)
    (simulation.root / "proc/77/fd/5").symlink_to("/dev/nvidia3")
    applied, done = converge(simulation, allow_disruption=allowed)
    assert (len(applied.pending), sum("pfc set" in change for change in done)) == (waiting, 8 - waiting)


def test_nccl_follows_the_dscp_and_the_subnet(simulate):
    facts = simulate(machines.hgx_h100()).facts()
    env = plan_nccl(
        facts, parse_spec({"roce": {"dscp": 40}, "nccl": {"subnet": "198.18.1.0/24", "hcas": ["mlx5_3", "mlx5_0"]}})
    ).env
    assert env == {"NCCL_IB_HCA": "=mlx5_3:1,mlx5_0:1", "NCCL_IB_TC": "162", "NCCL_SOCKET_IFNAME": "=enp66s0f0"}
    with pytest.raises(Refusal, match="no interface of this host is in it"):
        plan_nccl(facts, parse_spec({"nccl": {"subnet": "203.0.113.0/24"}}))


def test_the_sites_own_lines_stay_below_the_block():
    theirs = "# ours\nNCCL_DEBUG=INFO\nNCCL_IB_TC=0"
    conf = with_block(with_block(theirs, {"NCCL_IB_HCA": "=old"}), {"NCCL_IB_TC": "106"})
    assert conf.endswith(theirs)
    assert values_in(conf) == {"NCCL_DEBUG": "INFO", "NCCL_IB_TC": "106"}
