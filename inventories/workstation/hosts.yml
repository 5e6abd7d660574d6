---
gpu_nodes:
  hosts:
    workstation.example:
      # To provision the very machine that you run Ansible on, take in this line:
      # ansible_connection: local
