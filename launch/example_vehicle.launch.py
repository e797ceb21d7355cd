"""A vehicle's launch file with Sign Guard inside it. Copy it, and add your own stack.

ros2 launch tsr_perception example_vehicle.launch.py bag:=my_drive
ros2 topic echo /car/speed_limit
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace


def generate_launch_description() -> LaunchDescription:
    sign_guard = IncludeLaunchDescription(
        # From your own package, find it with FindPackageShare("tsr_perception").
        PythonLaunchDescriptionSource(str(Path(__file__).with_name("sign_guard.launch.py"))),
        launch_arguments={
            "relay": LaunchConfiguration("stack"),
            "top_speed_kph": "100",
            "edge": "off",
        }.items(),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("stack", default_value="nav2", choices=["nav2", "autoware"]),
            GroupAction([PushRosNamespace("car"), sign_guard]),
        ]
    )
