"""The `sign-lab` command."""
