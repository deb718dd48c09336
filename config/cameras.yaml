# 1 to 16 cameras whose drivers are already running; five_kinects.yaml starts them too. docs/cameras.md has every key.
cameras:
  # A bare name stands for an Azure Kinect driver in the namespace of that name.
  - cam0
  - cam1
  - cam2
  - cam3
  - cam4

  # - name: trolley
  #   driver: realsense    # or femto_bolt, femto_mega
