cmake_minimum_required(VERSION 3.20)
project(geometry_or_tracker)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Motion.msg
  msg/Movers.msg
  msg/ReplayFrame.msg
  msg/Rig.msg
  msg/TrackArray.msg
  srv/AddTracks.srv
  srv/PinScale.srv
  srv/RemoveTracks.srv
  srv/Seek.srv
  srv/TieRoom.srv
  DEPENDENCIES geometry_msgs std_msgs
)

# CMake refuses to export NumPy's headers from a .venv inside the source tree, and no dependent needs them from us.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# The generator has already called ament_python_install_package for this name, and a second call fails.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${python_dir}/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE PATTERN __pycache__ EXCLUDE)

# One launcher under every executable's name.
foreach(executable pipeline rectifier lifter tracker player recorder)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${executable})
endforeach()
install(PROGRAMS scripts/geometry-or-tracker scripts/motion scripts/score_demo DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
