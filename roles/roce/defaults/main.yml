---
roce_dscp: 26
roce_cnp_dscp: 48
roce_pfc: true
roce_ecn: true
roce_stall_guard: 100
