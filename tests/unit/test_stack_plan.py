"""Choosing the driver and CUDA."""

import pytest

from plugins.module_utils.errors import Refusal
from plugins.module_utils.facts.machine import System
from plugins.module_utils.facts.node import Facts
from plugins.module_utils.facts.pci import Device, Pci
from plugins.module_utils.facts.stack import KernelModule, Stack
from plugins.module_utils.knowledge.gpus import MODELS, architecture_of, gpu_name
from plugins.module_utils.plans.cuda import plan_cuda
from plugins.module_utils.plans.driver import plan_driver
from plugins.module_utils.plans.node import plan_node
from plugins.module_utils.spec.model import CudaPins, DriverPins
from plugins.module_utils.spec.parse import parse_spec

K80, V100, T4, H100, B200, GB200, RTX5090, RUBIN = "102d", "1db5", "1eb8", "2330", "2901", "2941", "2b85", "3041"


def machine(*ids, os=("ubuntu", "24.04"), switches=0, **stack):
    gpus = tuple(Device(f"0000:{bus:02x}:00.0", "10de", id, "0302", gpu_name(id)) for bus, id in enumerate(ids))
    pci = Pci(gpus, (Device("0000:80:00.0", "10de", "22a3", "0680"),) * switches)
    return Facts(System(os=os[0], os_version=os[1], machine="x86_64"), pci, stack=Stack(**stack))


@pytest.mark.parametrize(
    ("facts", "branch", "module", "cuda"),
    [
        (machine(K80), 470, "proprietary", "11.4"),
        (machine(V100), 580, "proprietary", "12.9"),
        (machine(V100, H100), 580, "proprietary", "12.9"),
        (machine(T4), 580, "open", "13.0"),
        (machine(RTX5090), 580, "open", "13.0"),
        (machine(RUBIN), 620, "open", "13.5"),
        (machine(H100, os=("debian", "13")), 620, "open", "13.5"),
    ],
)
def test_the_gpus_decide(facts, branch, module, cuda):
    plan = plan_node(facts, parse_spec({}))
    assert (plan.driver.branch, plan.driver.module, plan.cuda.version, plan.refusals) == (branch, module, cuda, {})


@pytest.mark.parametrize(
    ("facts", "spec", "words"),
    [
        (
            machine(V100, RTX5090),
            {},
            ["V100 SXM 32GB (Volta) needs the proprietary module", "RTX 5090 (Blackwell) needs the open module"],
        ),
        (machine(V100), {"cuda": {"version": "13.0"}}, ["CUDA 13.0 no longer builds for V100"]),
        (machine(B200), {"driver": {"branch": 535}}, ["B200 (Blackwell) needs branch 570 or later"]),
        (machine(B200), {"driver": {"version": "570.86.15"}}, ["needs 570.133.20 or later"]),
        (machine(H100), {"driver": {"branch": 535}, "cuda": {"version": "13.0"}}, ["needs driver 580 or later"]),
        (machine(H100), {"driver": {"branch": 620, "module": "proprietary"}}, ["620 has no proprietary kernel module"]),
        (machine("3f00"), {}, ["newer than gpunode's table: pin nvidia_driver_branch"]),
        (machine(V100, os=("debian", "13")), {}, ["the repository for debian13 has no complete set"]),
        (machine(H100, os=("arch", "rolling")), {}, ["no NVIDIA repository for arch"]),
    ],
)
def test_no_valid_choice_names_the_gpu_and_the_rule(facts, spec, words):
    (refusal,) = plan_node(facts, parse_spec(spec)).refusals.values()
    assert all(word in refusal for word in words), refusal


@pytest.mark.parametrize(
    ("facts", "needs"),
    [
        (machine(*[H100] * 8, switches=4), (True, False, False)),
        (machine(*[H100] * 4), (False,) * 3),
        (machine(*[B200] * 8), (True, True, False)),
        (machine(B200), (False,) * 3),
        (machine(*[GB200] * 4), (False, False, True)),
    ],
)
def test_the_fabric_decides_what_goes_with_the_driver(facts, needs):
    plan = plan_driver(facts, DriverPins())
    assert (plan.fabric_manager, plan.nvlsm, plan.imex) == needs


def test_the_repositorys_offer_narrows_the_choice():
    offers = {(595, "open"): ["595.80", "595.112.07"], (620, "open"): []}
    driver = plan_driver(machine(H100), DriverPins(), lambda *pair: offers.get(pair, []))
    assert driver.version == "595.112.07"
    assert plan_cuda(machine(H100), CudaPins(), driver, lambda version: version in ("13.0", "13.5")).version == "13.0"
    with pytest.raises(Refusal, match="no complete set"):
        plan_driver(machine(H100), DriverPins(620), lambda *pair: offers.get(pair, []))


def test_a_working_driver_is_kept_and_one_that_drives_nothing_is_not():
    old = KernelModule("535.309.01", "proprietary")
    kept = plan_driver(machine(H100, installed=old), DriverPins(580))
    assert (kept.action, kept.branch, len(kept.pending)) == ("keep", 535, 1)
    assert plan_driver(machine(RTX5090, installed=old), DriverPins()).action == "install"


def test_wsl_and_a_host_without_a_gpu_need_nothing():
    for facts in (machine(), Facts(System(wsl=True))):
        plan = plan_node(facts, parse_spec({}))
        assert (plan.driver.action, plan.cuda.action) == ("none", "none")
        assert "not needed here" in plan.driver.reasons[0]


def test_every_model_has_an_architecture():
    assert [model.name for model in MODELS for id in model.ids.split() if architecture_of(id) is None] == []
