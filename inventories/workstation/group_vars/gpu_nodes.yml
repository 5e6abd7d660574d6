---
# Nothing here is required. Take in the examples that you want.

# Only a declared number shows that a GPU has gone missing.
# gpunode_expect: {gpus: 2}

# `gpunode facts` lists the disks. One that is in use or not blank is refused.
# local_storage_volumes:
#   - name: data
#     disks: {model: "Samsung SSD 990*", count: 4}
#     mount: /data
#     mode: "1777"

# If a GPU drives a screen. Without it only the compute parts are installed.
# nvidia_driver_desktop: true

# cuda_version: "12.8"
