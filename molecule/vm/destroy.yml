---
- name: Destroy the guest
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Have the lab do it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, destroy, guest]
        chdir: "{{ playbook_dir }}/../../tests"
      changed_when: true
