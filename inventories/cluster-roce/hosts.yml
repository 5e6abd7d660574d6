---
gpu_nodes:
  hosts:
    gpu[001:004].example:
