---
gpu_tools_containers: []
gpu_tools_dcgm: false
gpu_tools_monitors: false
