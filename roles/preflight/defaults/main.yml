---
preflight_deadline: 30
