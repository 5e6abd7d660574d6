"""Carry plans out, and read back what was set."""
