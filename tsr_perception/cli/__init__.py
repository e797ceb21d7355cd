"""The sign-guard command."""
