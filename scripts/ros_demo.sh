#!/usr/bin/env bash
# What the launch file does with bag:=, for a machine that has the ROS wheels but no `ros2`.
set -euo pipefail
export ROS_AUTOMATIC_DISCOVERY_RANGE=${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}

"$VIRTUAL_ENV/ros2_ws/install/lib/tsr_perception/sign_guard" --ros-args -p autostart:=true \
  ${2:+-p "map:=$2"} &
node=$!
trap 'kill $node; wait $node' EXIT
sign-guard play "$1" --node /sign_guard --to /camera/image_raw
