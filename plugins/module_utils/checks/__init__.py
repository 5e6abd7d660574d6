"""Pure functions from facts and spec to findings."""
