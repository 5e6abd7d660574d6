---
verify_settle_seconds: 90
verify_reboot_seconds: 1800
