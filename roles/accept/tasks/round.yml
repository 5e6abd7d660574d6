---
- name: Choose the pairs of round {{ accept_round }}  # noqa: run-once[task]
  gpunode.toolkit.accept_pairs:
    tests: "{{ accept_tests }}"
    mpi: "{{ accept_mpi }}"
  run_once: true
  register: accept_chosen

- name: Test the pairs
  when: accept_chosen.servers is truthy
  block:
    - name: Serve
      gpunode.toolkit.gpunode_accept:
        spec: "{{ lookup('gpunode.toolkit.spec') }}"
        settings: "{{ accept_settings }}"
        serving: true
      when: inventory_hostname in accept_chosen.addresses

    - name: Test with the partner
      gpunode.toolkit.gpunode_accept:
        spec: "{{ lookup('gpunode.toolkit.spec') }}"
        tests: "{{ accept_chosen.tests }}"
        settings: "{{ accept_settings }}"
        baseline: "{{ accept_earlier | default(omit, true) }}"
        peer: "{{ accept_chosen.addresses[accept_chosen.servers[inventory_hostname]] }}"
      register: accept_trial
      when: inventory_hostname in accept_chosen.servers

    - name: Keep the result
      ansible.builtin.set_fact:
        accept_trials: "{{ accept_trials | default([]) + [accept_kept] }}"
      vars:
        accept_kept:
          server: "{{ accept_chosen.servers[inventory_hostname] }}"
          findings: "{{ accept_trial.check.findings }}"
          speeds: "{{ accept_trial.check.speeds }}"
      when: inventory_hostname in accept_chosen.servers
  always:
    - name: Stop serving
      gpunode.toolkit.gpunode_accept:
        spec: {}
        serving: false
      when: inventory_hostname in accept_chosen.addresses
