<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's own transports, shared memory and UDP, with room for large images. Its default segment of 512 kB
     holds no single image. Messages keep the default size, so programs without this file still understand ours. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shm</transport_id>
        <type>SHM</type>
        <segment_size>134217728</segment_size>
        <port_queue_capacity>8192</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
        <sendBufferSize>33554432</sendBufferSize> <!-- the kernel caps both, at net.core.wmem_max and rmem_max -->
        <receiveBufferSize>33554432</receiveBufferSize>
        <maxInitialPeersRange>32</maxInitialPeersRange> <!-- processes found on a host without multicast -->
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_images" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shm</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
