"""How the playbooks end when there is nothing to work on. No host is contacted, and no role provisions."""

import json

import pytest

from support.playbooks import play

PLAYBOOKS = ("site.yml", "playbooks/preflight.yml")


@pytest.fixture
def inventory(tmp_path):
    hosts = {
        "gpu_nodes": {"hosts": {"gpu1.example": None, "gpu2.example": None}},
        "other": {"hosts": {"login.example": None}},
    }
    (tmp_path / "hosts.json").write_text(
        json.dumps({**hosts, "all": {"vars": {"ansible_ssh_common_args": "-o ProxyCommand=false"}}})
    )
    return tmp_path / "hosts.json"


def test_the_default_inventory_provisions_nothing():
    run = play("site.yml", options=["--check"])
    assert (run.status, 'No host matches "gpu_nodes"' in run.output, "Gather the facts" in run.output) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(("options", "variables"), [(["--limit", "other"], {}), ([], {"gpunode_hosts": "gpu_noeds"})])
def test_matching_no_host_is_an_error(inventory, options, variables):
    run = play("playbooks/preflight.yml", inventory, options=options, **variables)
    assert (run.status, "No host matches" in run.output) == (2, True)


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_the_summary_comes_even_when_every_host_is_unreachable(inventory, playbook):
    run = play(playbook, inventory, options=["--limit", "gpu2.example"])
    assert (run.status, run.states) == (2, {"gpu2.example": "UNREACHABLE"})


def test_a_wrong_variable_is_named_before_the_host_is_contacted(inventory):
    run = play("site.yml", inventory, gpunode_hosts="other", gpunode_expect={"gpsu": 8})
    assert (run.status, run.states) == (2, {"login.example": "FAILED"})
    assert "login.example: gpunode_expect: unknown key 'gpsu'; did you mean gpus?" in run.summary


def test_a_silent_host_is_given_up_on_and_the_report_lists_it(inventory, tmp_path):
    silent = {"ansible_ssh_common_args": "-o ProxyCommand='sleep 20'", "preflight_deadline": 1, "preflight_patience": 1}
    run = play("playbooks/preflight.yml", inventory, gpunode_report_dir=str(tmp_path / "report"), **silent)
    assert (run.states, "fell silent" in run.summary) == ({"gpu[1-2].example": "UNREACHABLE"}, True), run.output
    assert json.loads((tmp_path / "report/report.json").read_text())["hosts"] == dict.fromkeys(
        ("gpu1.example", "gpu2.example"), "not_ready"
    )
    assert sorted(path.name for path in (tmp_path / "report").rglob("*.*")) == [
        "gpu1.example.json",
        "gpu2.example.json",
        "report.html",
        "report.json",
        "report.xml",
    ]
