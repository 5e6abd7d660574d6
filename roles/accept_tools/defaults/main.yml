---
accept_tools_nccl_tests: https://github.com/NVIDIA/nccl-tests/archive/refs/tags/v2.19.6.tar.gz
accept_tools_nvbandwidth: https://github.com/NVIDIA/nvbandwidth/archive/refs/tags/v0.8.tar.gz
accept_tools_checksums: {}
