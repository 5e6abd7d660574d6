"""Read a Host and return facts."""
