cmake_minimum_required(VERSION 3.16)
project(tsr_perception NONE)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

# The code lives at the top of the repository. REALPATH lets this folder be linked into another
# workspace.
get_filename_component(here ${CMAKE_CURRENT_SOURCE_DIR} REALPATH)
get_filename_component(repository ${here}/../../.. ABSOLUTE)

ament_python_install_package(tsr_perception PACKAGE_DIR ${repository}/tsr_perception)
ament_python_install_package(trt_engines PACKAGE_DIR ${repository}/trt_engines)
install(PROGRAMS scripts/sign_guard scripts/sign_guard_relay scripts/sign-guard
  DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/sign-guard DESTINATION bin)
install(DIRECTORY ${repository}/launch ${repository}/viewers DESTINATION share/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)
install(FILES ${repository}/tsr_perception/ros/fastdds_large_images.xml
  DESTINATION share/${PROJECT_NAME})

ament_package()
