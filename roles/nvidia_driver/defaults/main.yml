---
nvidia_driver_desktop: false
nvidia_driver_peermem: false
