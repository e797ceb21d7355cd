"""The relay's logic, without ROS: from the speed cap and the mode to one speed."""
