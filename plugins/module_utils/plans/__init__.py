"""Pure functions from facts and spec to desired state."""
