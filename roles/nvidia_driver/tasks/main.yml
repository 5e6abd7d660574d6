---
- name: Install a driver, or keep one that works
  ansible.builtin.import_tasks: converge.yml
  vars: {nvidia_driver_replacing: false}
