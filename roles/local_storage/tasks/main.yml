---
- name: Check the variables
  ansible.builtin.import_role: {name: gpunode.toolkit.preflight, tasks_from: variables}

- name: Build, format and mount the volumes (the host's journal shows each step)
  gpunode.toolkit.local_volumes:
    volumes: "{{ local_storage_volumes }}"
    wipe: "{{ local_storage_wipe }}"
    scrub: "{{ local_storage_scrub }}"
    trim: "{{ local_storage_trim }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  register: local_storage_result
  when: local_storage_volumes is truthy
