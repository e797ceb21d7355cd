"""Input formats: frames from images, videos, bags and ROS messages."""
