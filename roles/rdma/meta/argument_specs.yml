---
argument_specs:
  main:
    short_description: Install RDMA's user space where there is an RDMA adapter
    options:
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
      gpunode_proxy:
        description: The URL of an HTTP proxy for packages and keys.
        type: str
