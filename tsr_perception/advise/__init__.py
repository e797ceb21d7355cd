"""Driving advice from the tracker's events: the speed limit and the driving mode."""
