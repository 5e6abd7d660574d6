---
argument_specs:
  main:
    short_description: Set the limits and kernel settings that training needs, now and at each boot
    options:
      host_tuning_limits:
        description: Whether to set unlimited locked memory, and the open files below, for logins and services.
        type: bool
        default: true
      host_tuning_nofile:
        description: The soft limit on open files.
        type: int
        default: 131072
      host_tuning_services:
        description: The services that start jobs, and so need those limits.
        type: list
        elements: str
        default: [slurmd]
      host_tuning_governor:
        description: The CPU governor, or keep.
        type: str
        default: performance
      host_tuning_numa_balancing:
        description: The kernel's moving of pages between NUMA nodes; on, off or keep.
        type: raw
        default: "off"
      host_tuning_remove_ipc:
        description: Whether a logout deletes a user's shared memory; on, off or keep.
        type: raw
        default: "off"
      host_tuning_aspm:
        description: The policy for PCIe power saving; performance, default or keep.
        type: str
        default: performance
      host_tuning_iommu_passthrough:
        description: Boot with iommu=pt. Devices can then reach all of the host's memory.
        type: bool
        default: false
      host_tuning_clear_acs:
        description: Clear ACS redirect between peers at each boot. They can then reach each other unchecked.
        type: bool
        default: false
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
