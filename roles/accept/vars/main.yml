---
accept_settings:
  quick: "{{ accept_quick }}"
  force: "{{ accept_force }}"
  folders: "{{ accept_folders | default([]) }}"
  step: "{{ accept_step | default(none) }}"
  soak: "{{ accept_soak | default(none) }}"
  level: "{{ accept_level | default(none) }}"
  deadline: "{{ accept_deadline | default(none) }}"
accept_earlier: "{{ lookup('file', accept_baseline | expanduser | realpath) | from_json if accept_baseline is defined else {} }}"
