---
argument_specs:
  main:
    short_description: Mount shared storage, stage datasets from it, and copy checkpoints to it
    options:
      shared_storage_mounts:
        description: The NFS, Lustre and GPFS shares, each with source and mount.
        type: raw
        default: []
      shared_storage_cache:
        description: FS-Cache's folder, for the shares that ask for it. By default .fscache on the first local volume.
        type: str
      shared_storage_datasets:
        description: What to preload, each with name, source and destination. An empty list removes their services.
        type: raw
      shared_storage_checkpoints:
        description: What to copy away, each with name, source and destination. An empty list removes their timers.
        type: raw
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
      gpunode_proxy:
        description: The URL of an HTTP proxy for packages and keys.
        type: str
