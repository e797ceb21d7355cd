"""A simulated mobile link, on a real TCP connection."""
