<launch>
  <arg name="study" default="plant_demo" description="Folder that the results go to"/>
  <arg name="rviz" default="true" description="Start RViz"/>

  <include file="$(find-pkg-share plant_perception)/launch/perception.launch.xml">
    <arg name="config" value="$(find-pkg-share plant_perception)/config/demo.yaml"/>
    <arg name="study" value="$(var study)"/>
    <arg name="rviz" value="$(var rviz)"/>
  </include>
  <node pkg="plant_perception" exec="demo_drive" output="screen"/>
</launch>
