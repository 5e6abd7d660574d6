---
gpu_nodes:
  hosts:
    guest:
      gpunode_expect: {gpus: 2, gpu_model: H100, gpu_link_width: 16, nvme_drives: 4}
      local_storage_volumes:
        - name: data
          disks: {model: "QEMU NVMe*", count: 4}
          mount: /data
