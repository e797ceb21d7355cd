"""The vehicle's own motion: odometer, speed and position, and their plausibility."""
