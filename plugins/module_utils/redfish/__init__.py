"""BIOS settings through a BMC. It runs on the controller, so the node may be off."""
