from __future__ import annotations

DOCUMENTATION = r"""
module: redfish_bios
short_description: Read and stage BIOS settings through a BMC
description:
  - Stages what differs, to be applied at the next boot, and never reboots. With no O(settings) it only reads.
  - Delegate it to the controller, or to any host that reaches the BMC. It uses no proxy.
extends_documentation_fragment:
  - gpunode.toolkit.common
options:
  url:
    description: The BMC's, such as C(https://bmc.example).
    type: str
    required: true
  username:
    description: An account that may configure the BIOS.
    type: str
    required: true
  password:
    description: Its password. A wrong one is tried once.
    type: str
    required: true
  validate_certs:
    description: Whether the BMC's certificate must be trusted.
    type: bool
    default: true
  ca_path:
    description: A file with the certificates to trust, instead of the system's.
    type: path
  timeout:
    description: Seconds for each request.
    type: float
    default: 60
  system:
    description: The system's id, where the BMC has several.
    type: str
  settings:
    description: Vendor-neutral settings such as C(above_4g), and attributes by their own names.
    type: dict
    default: {}
  backup:
    description: The start of a path. The old values are saved there, under the date, before anything is staged.
    type: path
  confirm:
    description:
      - Stage nothing, and fail unless the settings are in force.
      - Its keys are C(seconds) to wait, and the host's findings C(before) and C(after) the reboot.
    type: dict
"""

EXAMPLES = r"""
- name: Turn Resizable BAR on at the next boot
  gpunode.toolkit.redfish_bios:
    url: https://gpu001-bmc.example
    username: operator
    password: "{{ vault_bmc_password }}"
    settings: {above_4g: true, resizable_bar: true}
  delegate_to: localhost
"""

RETURN = r"""
ansible_facts:
  description:
    - Has the key C(gpunode_bios), with C(vendor), C(model), what the BIOS is C(lacking), and its C(settings).
    - Each setting has a neutral C(value), its C(attribute), and that one's C(raw), C(pending) and C(advised) values.
  returned: success
  type: dict
differences:
  description: What is not yet as declared.
  returned: success
  type: list
  elements: str
unsupported:
  description: The declared settings that were left out, each with why.
  returned: success
  type: dict
is_staged:
  description: Whether the differences are all staged.
  returned: success
  type: bool
needs_reboot:
  description: Whether it takes a boot to bring the settings into force.
  returned: success
  type: bool
is_on:
  description: Whether the node is powered on.
  returned: success
  type: bool
backup:
  description: The file with the old values.
  returned: when something was staged
  type: str
"""

from ..module_utils.errors import ChangeError
from ..module_utils.host.changes import Changes
from ..module_utils.module import Options, picked, run_module
from ..module_utils.plans.bios import contradictions
from ..module_utils.redfish import converge
from ..module_utils.redfish.client import Bmc


def step(changes: Changes, options: Options) -> Options:
    declared, confirm = options["settings"], options["confirm"]
    if options["url"].lower().startswith("http:"):
        changes.warn("the BMC's URL is http, so the password travels in the clear")
    with converge.opened(Bmc(**picked(options, *Bmc._fields)), options["system"]) as bios:
        if confirm is None:
            return converge.stage(changes, bios, declared, options["backup"])
        account = converge.confirm(changes, bios, declared, int(confirm.get("seconds", 0)))
    applied = {name: value for name, value in declared.items() if name not in account["unsupported"]}
    if against := contradictions(applied, confirm.get("before", ()), confirm.get("after", ())):
        raise ChangeError("\n".join(["the BMC shows the change, but the host now says:", *against]))
    return account


def main() -> None:
    options = {
        **{name: {"type": "str", "required": True} for name in ("url", "username")},
        "password": {"type": "str", "required": True, "no_log": True},
        "validate_certs": {"type": "bool", "default": True},
        "timeout": {"type": "float", "default": 60},
        "system": {"type": "str"},
        "settings": {"type": "dict", "default": {}},
        **{name: {"type": "path"} for name in ("ca_path", "backup")},
        "confirm": {"type": "dict"},
    }
    run_module(options, step)


if __name__ == "__main__":
    main()
