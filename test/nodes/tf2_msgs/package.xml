<?xml version="1.0"?>
<!-- colcon never looks inside another package, so a user's build doesn't find this one. -->
<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>The one message of tf2_msgs that the tests need, since the ROS wheels lack it</description>
  <maintainer email="maintainers@plant-perception.invalid">The plant_perception maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
