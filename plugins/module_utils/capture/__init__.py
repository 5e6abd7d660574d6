"""A machine in one file: recording it, masking it, and reading it back."""
