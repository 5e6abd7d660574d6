"""The gpunode command. A subcommand imports only what it uses."""
