---
- name: Check the variables
  ansible.builtin.import_role: {name: gpunode.toolkit.preflight, tasks_from: variables}

- name: Install the driver, with Fabric Manager where there is an NVSwitch
  gpunode.toolkit.nvidia_driver:
    branch: "{{ nvidia_driver_branch | default(omit) }}"
    version: "{{ nvidia_driver_version | default(omit) }}"
    module: "{{ nvidia_driver_module | default(omit) }}"
    source: "{{ nvidia_driver_source | default(omit) }}"
    desktop: "{{ nvidia_driver_desktop }}"
    peermem: "{{ nvidia_driver_peermem }}"
    power_limit: "{{ nvidia_driver_power_limit | default(omit) }}"
    replace: "{{ nvidia_driver_replacing }}"
    repository: "{{ gpunode_nvidia_repository | default(omit) }}"
    key_fingerprint: "{{ gpunode_nvidia_key_fingerprint | default(omit) }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  register: nvidia_driver_result
