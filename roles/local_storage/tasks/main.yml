---
- name: Build, format and mount the volumes
  gpunode.toolkit.local_volumes:
    volumes: "{{ local_storage_volumes }}"
    wipe: "{{ local_storage_wipe }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  when: local_storage_volumes is truthy
