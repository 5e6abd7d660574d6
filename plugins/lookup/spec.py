from __future__ import annotations

DOCUMENTATION = r"""
name: spec
short_description: The current host's spec, from its inventory variables
description:
  - Gathers C(gpunode_expect), the other C(gpunode_) variables and the roles' own into one spec.
  - A wrong value is an error that names the variable and the host.
author: The gpunode contributors
"""

EXAMPLES = r"""
- name: Judge the host against its inventory
  gpunode.toolkit.gpunode_facts:
    spec: "{{ lookup('gpunode.toolkit.spec') }}"
"""

RETURN = r"""
_raw:
  description: The spec, as it is written to C(/etc/gpunode/spec.json).
  type: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import InputError
from ..plugin_utils.inventory_spec import PLACES, refuse_misspellings, spec_from


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        declared = {name: self._templar.template(variables[name]) for name in PLACES if name in variables}
        try:
            refuse_misspellings(variables)
            return [spec_from(declared)]
        except InputError as error:
            raise AnsibleLookupError(f"{variables.get('inventory_hostname')}: {error}") from None
