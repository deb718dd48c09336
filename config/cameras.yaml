# 1 to 16 cameras. A bare name stands for an Azure Kinect driver that runs in the namespace of that name.
cameras:
  - cam0
  - cam1
  - cam2
  - cam3
  - cam4

  # Any other driver, here a RealSense. Depth must be registered to colour.
  # - name: trolley
  #   namespace: /camera/trolley
  #   color: color/image_raw            # a topic that ends in /compressed is read as JPEG
  #   depth: aligned_depth_to_color/image_raw
  #   info: color/camera_info

# How images are matched in time, in seconds (docs/ros.md).
# synchronize:
#   patience: 0.5
