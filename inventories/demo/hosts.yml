---
# What `make demo` declares of its three containers. It adds how to reach them.
gpu_nodes:
  children:
    hgx:
      hosts:
        hgx-healthy:
        hgx-bad-link:
      vars:
        gpunode_expect: {gpus: 8, gpu_model: H100, rdma_ports: 8, rdma_rate_gbps: 400}
    workstations:
      hosts:
        workstation:
      vars:
        gpunode_expect: {gpus: 2}

all:
  vars:
    # These names are no addresses. Unless the demo overrides this, a connection fails before any lookup.
    ansible_ssh_common_args: -o ProxyCommand=false
