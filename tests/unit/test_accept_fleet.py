"""Slow nodes and rails in a simulated fleet."""

import random

import pytest
import yaml

from lab.workspace import PROJECT
from plugins.module_utils.fleet.members import Member
from plugins.module_utils.fleet.pairs import Trial, next_pairs, with_trials
from plugins.module_utils.fleet.report import report_of

ROUNDS = len(yaml.safe_load((PROJECT / "roles/accept/tasks/main.yml").read_text())[-1]["loop"])
SOUND = {"verdict": "ready", "findings": [], "speeds": []}


def blamed(hosts, slow):
    """Runs the rounds. A pair is slow on a rail if either end is."""
    trials, sizes = [], []
    for _ in range(ROUNDS):
        pairs = next_pairs([hosts], trials)
        assert len({*pairs, *pairs.values()}) == 2 * len(pairs), "a host is in two pairs at once"
        sizes.append(len(pairs))
        for ends in pairs.items():
            statuses = ("fail" if any((end, rail) in slow for end in ends) else "pass" for rail in range(8))
            findings = [
                {"check": "accept.rdma", "subject": f"pair rail {rail}", "status": s, "message": ""}
                for rail, s in enumerate(statuses)
            ]
            trials.append(Trial(*ends, findings))
    results = dict(with_trials(dict.fromkeys(hosts, SOUND), trials))
    assert all(len(result["findings"]) == 8 for result in results.values()), "a host was left out"
    found = {
        (host, int(f["subject"][-1])): f["message"]
        for host, result in results.items()
        for f in result["findings"]
        if f["status"] == "fail"
    }
    assert {host for host, _ in found} == {host for host, result in results.items() if result["verdict"] == "not_ready"}
    return found, sizes


def test_planted_rails_are_singled_out_in_a_fixed_number_of_rounds():
    chance = random.Random(8)
    for size in (5, 8, 33, 64, 499, 500):
        for _ in range(20 if size < 100 else 2):
            hosts = [f"gpu{number}" for number in range(size)]
            slow = {(host, chance.randrange(8)) for host in chance.sample(hosts, max(1, size // 10))}
            found, sizes = blamed(hosts, slow)
            assert (set(found), sizes[0]) == (slow, size // 2)
            assert all("this end is at fault" in message for message in found.values())


def test_a_sound_fleet_takes_one_round_and_two_hosts_cannot_tell_whose_fault_it_is():
    assert blamed(list("abcd"), set()) == ({}, [2, 0, 0])
    assert blamed(["a", "b"], {("b", 3)})[0] == {
        ("a", 3): ", with b; which end is at fault is not known",
        ("b", 3): ", with a; which end is at fault is not known",
    }


def test_a_pair_that_could_not_be_measured_is_undecided_at_both_ends():
    unknown = {"check": "accept.rdma", "subject": "host", "status": "unknown", "message": "it does not serve"}
    results = with_trials(dict.fromkeys("ab", SOUND), [Trial("a", "b", [unknown])])
    assert [(result["verdict"], result["findings"]) for _, result in results] == [("undecided", [unknown])] * 2


@pytest.mark.parametrize(
    ("unit", "value", "is_named"), [("GB/s", 80, True), ("GB/s", 92, False), ("us", 250, True), ("us", 80, False)]
)
def test_a_node_above_the_floor_is_named_if_it_lags_behind_its_like(unit, value, is_named):
    def member(number):
        speeds = {"accept.storage /data read": {"value": value if number == 41 else 98 + number % 5, "unit": unit}}
        return Member(f"gpu{number}", "ready", {}, (), "Lab", "H100", speeds=speeds)

    assert [difference.hosts for difference in report_of(map(member, range(64))).differences] == [("gpu41",)] * is_named
