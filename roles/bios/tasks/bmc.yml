---
- name: "{{ bios_step }}"  # noqa: name[casing] name[template]
  gpunode.toolkit.redfish_bios:
    url: "{{ bios_bmc_url }}"
    username: "{{ bios_bmc_username }}"
    password: "{{ bios_bmc_password }}"
    validate_certs: "{{ bios_bmc_validate_certs }}"
    ca_path: "{{ bios_bmc_ca_path | default(omit) }}"
    system: "{{ bios_bmc_system | default(omit) }}"
    timeout: "{{ bios_bmc_timeout }}"
    settings: "{{ bios_settings }}"
    backup: "{{ bios_backup_dir }}/{{ inventory_hostname }}"
    confirm: "{{ bios_confirm | default(omit) }}"
  delegate_to: "{{ bios_bmc_via }}"
  become: false
  check_mode: "{{ ansible_check_mode or not bios_stages }}"
  changed_when: bios_stages and bios_result.changes | default([]) is truthy
  register: bios_result
