"""The entry point that pip installs."""

from ansible_collections.gpunode.toolkit.plugins.module_utils.cli.main import main

__all__ = ["main"]
