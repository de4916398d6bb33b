<launch>
  <arg name="points" default="points" description="The sensor's cloud, depth image or laser scan; left out, the mapper finds the sensors"/>
  <arg name="cloud" default="cloud" description="PointCloud2 topic of whole registered clouds, which need no mapper"/>
  <arg name="study" default="plant_study" description="Folder that the results go to"/>
  <arg name="config" default="$(find-pkg-share plant_perception)/config/default.yaml" description="Settings"/>
  <arg name="namespace" default="/" description="Of both nodes and their topics"/>
  <arg name="mapper" default="true" description="Start the mapper"/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock"/>
  <arg name="rviz" default="false" description="Start RViz"/>
  <arg name="dds" default="$(find-pkg-share plant_perception)/config/fastdds.xml" description="Fast DDS profile, unless the environment names one"/>

  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(var dds))"/>
  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE))"/>

  <!-- After Ctrl-C the nodes still measure the last stretch and write the tables. -->
  <let name="sigterm_timeout" value="120"/>

  <node if="$(var mapper)" pkg="plant_perception" exec="mapper" namespace="$(var namespace)"
        output="screen" respawn="true" respawn_delay="2">
    <param from="$(var config)"/>
    <param name="study" value="$(var study)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="points" to="$(var points)"/>
  </node>
  <node pkg="plant_perception" exec="phenotyper" namespace="$(var namespace)"
        output="screen" respawn="true" respawn_delay="2">
    <param from="$(var config)"/>
    <param name="study" value="$(var study)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="cloud" to="$(var cloud)"/>
  </node>
  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" namespace="$(var namespace)"
        args="-d $(find-pkg-share plant_perception)/config/plants.rviz"/>
</launch>
