---
- name: Change to the pinned driver
  ansible.builtin.import_tasks: converge.yml
  vars: {nvidia_driver_replacing: true}
