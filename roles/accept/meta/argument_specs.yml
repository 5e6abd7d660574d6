---
argument_specs:
  main:
    short_description: Load each node and each pair of nodes, and judge what they deliver
    options:
      accept_tests:
        description: Any of storage, memory, gpu, pcie, nccl, rdma, soak and torch, which uses cuda_python. By default all.
        type: list
        elements: str
        default: []
      accept_quick:
        description: Shorter measurements, DCGM's level 1, and a soak of one minute.
        type: bool
        default: false
      accept_force:
        description: Run on a busy node, or on an array that is resyncing.
        type: bool
        default: false
      accept_mpi:
        description: Also run NCCL across pairs of nodes. It needs Open MPI, and root's SSH between them.
        type: bool
        default: false
      accept_folders:
        description: The folders to test, instead of the declared volumes.
        type: list
        elements: str
      accept_step:
        description: The length of each measurement; 20 seconds by default.
        type: str
      accept_soak:
        description: The length of the soak; 10min by default.
        type: str
      accept_level:
        description: The level of DCGM's diagnostic, 1 to 4; 2 by default.
        type: int
      accept_deadline:
        description: A limit for a node's tests together.
        type: str
      accept_baseline:
        description: A file on the controller with an earlier result, to compare with.
        type: str
      accept_address:
        description: The address at which other nodes reach this one. By default Ansible's.
        type: str
