"""Synthetic signs and a synthetic drive, for the demo and for training."""
