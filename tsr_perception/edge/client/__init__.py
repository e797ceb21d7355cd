"""The vehicle's side of the edge: non-blocking requests, and the link's quality."""
