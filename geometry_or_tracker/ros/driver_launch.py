"""Start the drivers of the cameras that have a serial number, in the order that wired cameras need."""

from collections.abc import Collection

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch import Action
from launch.actions import TimerAction
from launch_ros.actions import Node

from ..geometry.errors import InputError, refuse_unknown
from ..recordings.messages import camera_namespace
from .cameras import CameraList, Device, read_cameras
from .drivers import LASER_GAP_US, Parameters
from .processes import parameter_file
from .transport import environment, free_shared_memory

# A Kinect driver opens every device in turn to find its own, so two that start together collide. But a subordinate
# gives up if the master has not started within 4 s.
STAGGER, ALL_WITHIN = 0.5, 3.0  # seconds
# Subordinates end when their master does, and must be back before it is.
RESPAWN, MASTER_RESPAWN = 1.0, 4.0  # seconds


def start_drivers(path: str, network: bool, only: Collection[str] = ()) -> list[Action]:
    """The drivers of a cameras.yaml, or of `only` those cameras. Each is started again whenever it ends."""
    listed = read_cameras(path)
    refuse_unknown(only, [device.topics.name for device in listed.devices], "camera with a serial number")
    devices = [device for device in listed.devices if not only or device.topics.name in only]
    devices.sort(key=lambda device: device.topics.name == listed.master)
    stagger = min(STAGGER, ALL_WITHIN / max(len(devices) - 1, 1))
    return [
        TimerAction(period=number * stagger, actions=[_driver(device, listed, devices, network)])
        for number, device in enumerate(devices)
    ]


def _driver(device: Device, listed: CameraList, started: list[Device], network: bool) -> Node:
    camera, driver = device.topics, device.topics.driver
    try:
        get_package_prefix(driver.package)
    except PackageNotFoundError:
        advice = "install and source it, or start the drivers yourself and pass drivers:=false"
        raise InputError(f"{camera.name} needs the ROS package {driver.package}; {advice}") from None
    name = camera_namespace(camera.name)
    parameters = {
        key: value.format(name=name, serial=device.serial) if isinstance(value, str) else value
        for key, value in driver.parameters.items()
    }
    if driver.count:
        parameters[driver.count] = sum(other.topics.driver.package == driver.package for other in started)
    parameters |= _wiring(device, listed) | device.parameters
    above, _, last = camera.namespace.rpartition("/")
    return Node(
        package=driver.package,
        executable=driver.executable,
        exec_name=name,
        namespace=(above or "/") if driver.private_topics else camera.namespace,
        name=last if driver.private_topics else None,  # the Kinect's process holds several nodes
        parameters=[parameter_file(f"driver_{name}", {"/**": parameters})],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")] if driver.shares_frames else [],
        additional_env=environment(network),
        output="screen",
        on_exit=lambda *_: free_shared_memory(),
        respawn=True,
        respawn_delay=MASTER_RESPAWN if camera.name == listed.master else RESPAWN,
    )


def _wiring(device: Device, listed: CameraList) -> Parameters:
    wiring = device.topics.driver.wiring
    if not (wiring and listed.master):
        return {}
    if device.topics.name == listed.master:
        return wiring.master
    subordinates = [other for other in listed.devices if other.topics.driver.wiring]
    subordinates = [other for other in subordinates if other.topics.name != listed.master]
    return wiring.subordinate | {wiring.laser_delay: LASER_GAP_US * (subordinates.index(device) + 1)}
