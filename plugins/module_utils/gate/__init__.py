"""What a scheduler's hooks call: measure once for all who ask, decide, and drain or resume."""
