"""Simulated machines, a stand-in for NVIDIA's repository, containers and a guest. docs/lab.md describes them."""
