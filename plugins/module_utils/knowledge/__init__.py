"""Tables of hardware and software facts, each with its source."""
