---
rdma_lldp: false
