---
- name: Create the containers
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Have the lab do it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, create, containers]
        chdir: "{{ playbook_dir }}/../../tests"
      changed_when: true
