"""Helpers that every package may use: errors, array types, box geometry and safe file I/O."""
