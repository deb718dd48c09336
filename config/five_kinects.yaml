# Five Azure Kinects in a daisy chain. Copy this file and put in your own serial numbers (`k4arecorder --list`).
driver: azure_kinect
master: cam0    # its Sync out triggers the others; without sync cables, remove this line

parameters:     # the driver's own
  color_resolution: 720P
  fps: 15

cameras:
  - {name: cam0, serial: 000000000000}
  - {name: cam1, serial: 000000000001}
  - {name: cam2, serial: 000000000002}
  - {name: cam3, serial: 000000000003}
  - {name: cam4, serial: 000000000004}
