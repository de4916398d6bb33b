<launch>
  <arg name="bag" description="The bag to play. The arguments of perception.launch.xml apply too"/>
  <arg name="rate" default="1.0" description="Of the recorded pace"/>
  <arg name="rviz" default="true" description="Start RViz"/>

  <include file="$(find-pkg-share plant_perception)/launch/perception.launch.xml">
    <arg name="use_sim_time" value="true"/>
    <arg name="rviz" value="$(var rviz)"/>
  </include>
  <executable cmd="ros2 bag play $(var bag) --rate $(var rate) --delay 5 --clock" output="screen"/>
</launch>
