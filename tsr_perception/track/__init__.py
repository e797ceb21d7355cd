"""Multi-object tracking of signs, and the events of each sign's life."""
