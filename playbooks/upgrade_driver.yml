---
- name: Require hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Change the driver, a canary first and then in batches
  hosts: "{{ gpunode_hosts | default('gpu_nodes') }}"
  gather_facts: false
  become: true
  serial: [1, "{{ gpunode_batch | default('10%') }}"]
  max_fail_percentage: 0
  tasks:
    - name: Upgrade
      block:
        - name: Pre-flight
          ansible.builtin.import_role: {name: gpunode.toolkit.preflight}
          vars: {preflight_provisioning: [nvidia_driver]}

        - name: Rehearse, so that no node is drained for nothing
          ansible.builtin.import_role: {name: gpunode.toolkit.nvidia_driver, tasks_from: replace}
          check_mode: true

        - name: Drain
          ansible.builtin.import_role: {name: gpunode.toolkit.drain}
          vars: {drain_reason: driver upgrade}
          when: nvidia_driver_result is changed or nvidia_driver_result.plan.needs_reboot

        - name: Change the set
          ansible.builtin.import_role: {name: gpunode.toolkit.nvidia_driver, tasks_from: replace}

        - name: Verify, after a reboot if that is needed and allowed
          ansible.builtin.import_role: {name: gpunode.toolkit.verify}

        - name: Resume
          ansible.builtin.import_role: {name: gpunode.toolkit.drain, tasks_from: resume}
          vars: {drain_reason: driver upgrade}
          when: (verify_rebooted_result.check | default(verify_result.check)).verdict == 'ready'
      rescue:
        - name: Record the failure
          ansible.builtin.import_tasks: tasks/record_failure.yml

    - name: Conclude
      ansible.builtin.import_tasks: tasks/conclude.yml
      vars: {gpunode_provisioned: true, gpunode_rolling: true}
