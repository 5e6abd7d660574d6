from __future__ import annotations

DOCUMENTATION = r"""
module: gpunode_accept
short_description: Run the acceptance tests on a node
description:
  - Does what C(gpunode accept) does. It leaves only its evidence, and stops when Ansible's connection closes.
  - In check mode it says how long it would take, and refuses a busy node as a real run would.
extends_documentation_fragment:
  - gpunode.toolkit.common
options:
  spec:
    description: The volumes to test, and the severities, thresholds and waivers.
    type: dict
    required: true
  tests:
    description: By default all that apply.
    type: list
    elements: str
    default: []
  settings:
    description: Any of C(quick), C(step), C(soak), C(level), C(folders), C(python), C(force) and C(deadline).
    type: dict
    default: {}
  baseline:
    description: An earlier result, to compare with.
    type: dict
  peer:
    description: The address of a node that serves.
    type: str
  serving:
    description: Start or stop being the other end of peers' tests, and run none. That needs the C(gpunode) command.
    type: bool
"""

EXAMPLES = r"""
- name: Test the disks
  gpunode.toolkit.gpunode_accept:
    spec: "{{ lookup('gpunode.toolkit.spec') }}"
    tests: [storage]
    settings: {quick: true}
"""

RETURN = r"""
estimate:
  description: How long the tests take.
  returned: unless O(serving) is given
  type: str
check:
  description: What C(gpunode accept --format json) prints, less the facts, which are in C(ansible_facts.gpunode).
  returned: when the tests have run
  type: dict
"""

from ..module_utils.accept import remote
from ..module_utils.checks.registry import validate
from ..module_utils.host.changes import Changes
from ..module_utils.module import Options, run_module
from ..module_utils.spec.parse import parse_spec


def step(changes: Changes, options: Options) -> Options:
    spec = validate(parse_spec(options["spec"]))
    settings = remote.options_from(options["settings"], spec, options["peer"], options["baseline"])
    if options["serving"] is not None:
        remote.set_serving(changes, options["serving"], settings, spec)
        return {}
    return remote.run(changes, spec, settings, options["tests"])


def main() -> None:
    options = {
        "spec": {"type": "dict", "required": True},
        "tests": {"type": "list", "elements": "str", "default": []},
        "settings": {"type": "dict", "default": {}},
        "baseline": {"type": "dict"},
        "peer": {"type": "str"},
        "serving": {"type": "bool"},
    }
    run_module(options, step)


if __name__ == "__main__":
    main()
