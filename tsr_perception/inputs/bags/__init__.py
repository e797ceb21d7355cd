"""Reads rosbag2 recordings without ROS."""
