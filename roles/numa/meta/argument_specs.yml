---
argument_specs:
  main:
    short_description: Install the gpunode command, with the launcher `gpunode run`; the spec; and ipmitool where there is a BMC
    options:
      gpunode_expect:
        description: What the machine must have, such as gpus, gpu_model and gpu_link_width.
        type: dict
      gpunode_severity:
        description: By check id, fail, warn or off.
        type: dict
      gpunode_thresholds:
        description: By check id, the thresholds to change.
        type: dict
      gpunode_waivers:
        description: Findings to excuse, each with check, reason, until and optionally subject.
        type: raw
      gpunode_proxy:
        description: The URL of an HTTP proxy for packages and keys.
        type: str
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
