"""How a probe says that it has nothing to give."""


class Gap(Exception):
    """Its text says why, and ends up in the findings that needed the reading."""
