---
- name: Install RDMA's user space
  gpunode.toolkit.rdma_stack:
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
