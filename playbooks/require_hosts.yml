---
# Ansible takes a pattern that matches nothing for a success. This play contacts no host.
- name: Make sure that there is a host to work on
  hosts: all:localhost
  gather_facts: false
  tasks:
    - name: Assert that the inventory has GPU nodes  # noqa: run-once[task]
      ansible.builtin.assert:
        that: query('inventory_hostnames', gpunode_hosts | default('gpu_nodes')) | intersect(ansible_play_hosts_all) | length > 0
        fail_msg: >-
          No host matches "{{ gpunode_hosts | default('gpu_nodes') }}" (and --limit, if one was given).
          Name an inventory that has that group with -i, or another group with -e gpunode_hosts=GROUP.
        quiet: true
      run_once: true
      tags: [always]
