"""The ROS 2 shell. Only this package imports rclpy."""
