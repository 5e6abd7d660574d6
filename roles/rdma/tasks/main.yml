---
- name: Install RDMA's user space
  gpunode.toolkit.rdma_stack:
    lldp: "{{ rdma_lldp }}"
    proxy: "{{ gpunode_proxy | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
