"""What is known of a machine, as typed data. None always means: not read."""
