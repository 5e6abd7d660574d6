---
argument_specs:
  main:
    short_description: Build, format and mount local volumes
    options:
      local_storage_volumes:
        description: The volumes, each with name, disks and mount.
        type: raw
        default: []
      local_storage_wipe:
        description: Tokens, as a refusal prints them, that each approve destroying what is on one disk.
        type: raw
        default: []
      local_storage_scrub:
        description: Enable the distribution's timer that scrubs arrays. False leaves it as it is.
        type: bool
        default: true
      local_storage_trim:
        description: Enable fstrim.timer. False leaves it as it is.
        type: bool
        default: true
      gpunode_allow_disruption:
        description: Go on even if that would disturb running GPU work.
        type: bool
        default: false
      gpunode_proxy:
        description: The URL of an HTTP proxy for packages and keys.
        type: str
