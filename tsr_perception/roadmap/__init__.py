"""The road map: building it, matching the vehicle to it, and checking the camera against it."""
