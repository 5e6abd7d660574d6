---
cuda_nccl: true
