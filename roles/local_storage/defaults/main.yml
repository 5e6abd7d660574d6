---
local_storage_volumes: []
local_storage_wipe: []
