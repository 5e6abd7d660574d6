"""Pure functions from tools' output and firmware tables to facts. Whatever they are given, they return."""
