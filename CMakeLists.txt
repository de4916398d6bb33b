cmake_minimum_required(VERSION 3.16)
project(plant_perception)

set(message_packages action_msgs builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

# rosidl has claimed the Python package's name, so the module is copied in beside the messages that it generates.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${python_dir}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE PATTERN msg EXCLUDE)
install(DIRECTORY msg DESTINATION ${python_dir}/${PROJECT_NAME}/io)  # a link in the checkout

install(PROGRAMS scripts/mapper scripts/phenotyper scripts/demo_drive DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
