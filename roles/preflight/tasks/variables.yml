---
# For the roles that may run alone, with no pre-flight before them.
- name: Refuse a wrong or misspelt variable
  ansible.builtin.assert:
    that: lookup('gpunode.toolkit.spec') is mapping
    quiet: true
