"""Keeps the pictures of doubtful signs, for review and retraining."""
