from __future__ import annotations

DOCUMENTATION = r"""
module: gpunode_facts
short_description: Gather a GPU machine's facts, and judge them
description:
  - Reads GPUs, NVSwitches, NICs and NVMe drives with their PCIe paths, and the CPU, memory and OS. It needs no driver.
  - Given O(spec), it also runs every check on the node, in the same round trip. It changes nothing.
extends_documentation_fragment:
  - gpunode.toolkit.common
options:
  spec:
    description: What to judge it against. The lookup P(gpunode.toolkit.spec#lookup) makes it from the inventory.
    type: dict
  provisioning:
    description:
      - The roles that are about to run. RV(objections) then holds only what must stop them.
      - That is a failure that provisioning can't mend, or a role that has no valid plan.
    type: list
    elements: str
  bios:
    description: The fact C(gpunode_bios.settings), with which the remedies name the BIOS attributes.
    type: dict
  deadline:
    description: Seconds for all probes together.
    type: float
    default: 30
"""

EXAMPLES = r"""
- name: Gather the facts
  gpunode.toolkit.gpunode_facts:

- name: Show the first GPU's link
  ansible.builtin.debug:
    var: ansible_facts.gpunode.gpus[0].link
"""

RETURN = r"""
ansible_facts:
  description: Has the key C(gpunode), which is what C(gpunode facts) prints.
  returned: success
  type: dict
check:
  description: What C(gpunode check --format json) prints, less the facts.
  returned: when O(spec) is given
  type: dict
objections:
  description: Lines that say why the host is not ready, or why it may not be provisioned.
  returned: when O(spec) is given
  type: list
  elements: str
"""

from ..module_utils.checks.judge import judge
from ..module_utils.checks.registry import validate
from ..module_utils.host.changes import Changes
from ..module_utils.host.live import LiveHost
from ..module_utils.module import Options, run_module
from ..module_utils.output.gate import objections, provisioning_objections
from ..module_utils.plans.node import plan_node
from ..module_utils.probes import shares, survey
from ..module_utils.probes.gather import gather
from ..module_utils.spec.parse import parse_spec


def step(changes: Changes, options: Options) -> Options:
    host = LiveHost.within(options["deadline"])
    spec = validate(parse_spec(options["spec"] or {}))
    facts = gather(host, seconds=options["deadline"], python=spec.cuda.python)._replace(bios=options["bios"])
    gathered = {"ansible_facts": {"gpunode": facts.as_json()}}
    if options["spec"] is None:
        return gathered
    result = judge(facts, spec, host.identity().now).as_json()
    if options["provisioning"] is None:
        reasons = objections(result)
    else:
        disks = survey.probe(host, spec.storage.volumes) if "local_storage" in options["provisioning"] else None
        plan = plan_node(facts, spec, disks, shares.probe(host, spec.shared))
        reasons = provisioning_objections(result, plan, options["provisioning"])
    del result["facts"]
    return {**gathered, "check": result, "objections": reasons}


def main() -> None:
    options = {
        "spec": {"type": "dict"},
        "provisioning": {"type": "list", "elements": "str"},
        "bios": {"type": "dict"},
        "deadline": {"type": "float", "default": 30},
    }
    run_module(options, step)


if __name__ == "__main__":
    main()
