<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's own shared-memory segment holds 512 kB, a sixth of one frame. The process that
     publishes images needs this larger one. No network transport is added here, so
     ROS_LOCALHOST_ONLY and ROS_AUTOMATIC_DISCOVERY_RANGE keep their meaning. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_images</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
