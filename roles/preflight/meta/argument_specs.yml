---
argument_specs:
  main:
    short_description: Gather the facts and assert that the host is fit
    options:
      preflight_provisioning:
        description:
          - The roles that are about to run. Only what must stop them then fails the host.
          - If it is not given, the host must be ready.
        type: list
        elements: str
      preflight_deadline:
        description: Seconds for all probes together.
        type: int
        default: 30
      preflight_patience:
        description: Seconds beyond those, after which a silent host is given up on.
        type: int
        default: 60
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
      gpunode_allow_reboot:
        description: Reboot a host that needs it, if its GPUs are idle.
        type: bool
        default: false
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
