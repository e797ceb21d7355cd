cmake_minimum_required(VERSION 3.16)
project(tsr_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/GuardState.msg
  msg/MapDisagreement.msg
  msg/SpeedCap.msg
  msg/SpeedLimit.msg
  msg/TrafficSign.msg
  msg/TrafficSignArray.msg
  DEPENDENCIES std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
