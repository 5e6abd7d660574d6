---
- name: Refuse a misspelt variable
  ansible.builtin.assert:
    that: lookup('gpunode.toolkit.spec') is mapping
    quiet: true

- name: Read, compare, and stage if that is asked for
  ansible.builtin.import_tasks: bmc.yml
  vars:
    bios_step: Compare the BIOS with the declared settings
    bios_stages: "{{ bios_apply | bool and not bios_rehearsing | default(false) }}"
