---
- name: Require hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Load GPU nodes, and judge what they deliver
  hosts: "{{ gpunode_hosts | default('gpu_nodes') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Accept
      block:
        - name: Refuse a busy node, and say how long the tests take
          ansible.builtin.import_role: {name: gpunode.toolkit.accept, tasks_from: estimate}
          tags: [always]

        - name: Tools
          ansible.builtin.import_role: {name: gpunode.toolkit.accept_tools}
          tags: [accept_tools]

        - name: Tests
          ansible.builtin.import_role: {name: gpunode.toolkit.accept}
          when: not ansible_check_mode
          tags: [accept]
      rescue:
        - name: Record the failure
          ansible.builtin.import_tasks: tasks/record_failure.yml
          tags: [always]

    - name: Conclude
      ansible.builtin.import_tasks: tasks/conclude.yml
      vars: {gpunode_provisioned: false, gpunode_accepting: true}
      tags: [always]
