---
preflight_deadline: 30
preflight_patience: 60
