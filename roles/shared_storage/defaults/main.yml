---
shared_storage_mounts: []
