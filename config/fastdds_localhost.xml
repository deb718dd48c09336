<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds.xml for a graph that keeps to this host. ROS then adds a UDP transport of its own. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shm</transport_id>
        <type>SHM</type>
        <segment_size>134217728</segment_size>
        <port_queue_capacity>8192</port_queue_capacity>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_images" is_default_profile="true">
      <rtps>
        <builtin>
          <discovery_config>
            <!-- The discovery range LOCALHOST alone still answers a host that names this one as a static peer. -->
            <ignoreParticipantFlags>FILTER_DIFFERENT_HOST</ignoreParticipantFlags>
          </discovery_config>
        </builtin>
        <userTransports>
          <transport_id>large_shm</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
