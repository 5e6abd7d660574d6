---
- name: Write /etc/nccl.conf
  gpunode.toolkit.nccl_config:
    hcas: "{{ nccl_hcas | default(omit) }}"
    subnet: "{{ nccl_subnet | default(omit) }}"
    env: "{{ nccl_env | default(omit) }}"
    roce: "{{ lookup('gpunode.toolkit.spec').roce | default(omit) }}"
