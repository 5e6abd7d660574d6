---
- name: Take GPU nodes from a fresh install to verified
  ansible.builtin.import_playbook: playbooks/site.yml
