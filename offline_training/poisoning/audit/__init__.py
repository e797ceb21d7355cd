"""Detects whether training data is poisoned, with no sample of the poison."""
