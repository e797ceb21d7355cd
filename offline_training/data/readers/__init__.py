"""Readers for the data set layouts in common use."""
