---
- name: Install the gpunode command and the spec
  gpunode.toolkit.gpunode_command:
    spec: "{{ lookup('gpunode.toolkit.spec') }}"
