"""Compares machines, from the JSON of their checks."""
