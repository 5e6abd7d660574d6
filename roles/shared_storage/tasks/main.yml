---
- name: Check the variables
  ansible.builtin.import_role: {name: gpunode.toolkit.preflight, tasks_from: variables}

- name: Mount the shares
  gpunode.toolkit.shared_mounts:
    mounts: "{{ shared_storage_mounts }}"
    cache: "{{ shared_storage_cache | default(omit) }}"
    volumes: "{{ local_storage_volumes | default(omit) }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  register: shared_storage_mounts_result
  when: shared_storage_mounts is truthy

- name: Stage the datasets, and schedule the checkpoints' copies
  gpunode.toolkit.data_transfers:
    datasets: "{{ shared_storage_datasets | default(omit) }}"
    checkpoints: "{{ shared_storage_checkpoints | default(omit) }}"
    mounts: "{{ shared_storage_mounts }}"
    volumes: "{{ local_storage_volumes | default(omit) }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  register: shared_storage_transfers_result
  when: shared_storage_datasets is defined or shared_storage_checkpoints is defined
