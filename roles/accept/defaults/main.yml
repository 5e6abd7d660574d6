---
accept_tests: []
accept_quick: false
accept_force: false
accept_mpi: false
