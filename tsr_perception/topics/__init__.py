"""What the node publishes, as plain data that both rclpy and a bag take."""
