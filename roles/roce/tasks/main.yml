---
- name: Check the variables
  ansible.builtin.import_role: {name: gpunode.toolkit.preflight, tasks_from: variables}

- name: Set the ports' quality of service
  gpunode.toolkit.roce_qos:
    dscp: "{{ roce_dscp }}"
    priority: "{{ roce_priority | default(omit) }}"
    cnp_dscp: "{{ roce_cnp_dscp }}"
    cnp_priority: "{{ roce_cnp_priority | default(omit) }}"
    pfc: "{{ roce_pfc }}"
    ecn: "{{ roce_ecn }}"
    interfaces: "{{ roce_interfaces | default(omit) }}"
    mtu: "{{ roce_mtu | default(omit) }}"
    stall_guard: "{{ roce_stall_guard }}"
    source_routing: "{{ roce_source_routing | default(omit) }}"
    hcas: "{{ nccl_hcas | default(omit) }}"
    allow_disruption: "{{ gpunode_allow_disruption | default(omit) }}"
  register: roce_result

- name: Bring it back after each boot and each reload of the driver
  when: roce_result.interfaces is truthy
  block:
    - name: Install the command that restores it
      gpunode.toolkit.gpunode_command:

    # systemd and udev both find a new file without a reload.
    - name: Install its service
      ansible.builtin.copy:
        src: gpunode-roce.service
        dest: /etc/systemd/system/
        mode: "0644"

    - name: Start the service whenever an RDMA device appears
      ansible.builtin.copy:
        src: 90-gpunode-roce.rules
        dest: /etc/udev/rules.d/
        mode: "0644"
