---
verify_objections: "{{ verify_rebooted_result.objections | default(verify_result.objections) }}"
# A controller that is not Linux has none, and can't be one of the hosts either.
verify_controller_boot_id: "{{ lookup('file', '/proc/sys/kernel/random/boot_id', errors='ignore') | default('', true) }}"
