<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS keeps half a megabyte of shared memory by default. A larger cloud overflows it, and the repair can hold up
     the publisher's other topics, /tf among them, for 3 s. Give this file to sensor drivers too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>roomy_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="clouds" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>roomy_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
