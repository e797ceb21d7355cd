"""Readers of what a map is built from: OpenStreetMap, Lanelet2 and earlier drives."""
