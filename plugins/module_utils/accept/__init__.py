"""The active tests. Each has `seconds`, its estimate, and `run`, which yields findings."""
