---
local_storage_volumes: []
local_storage_wipe: []
local_storage_scrub: true
local_storage_trim: true
