"""What we know of each camera driver: its topics, and how to start it with depth registered to colour."""

from dataclasses import dataclass, field
from typing import Any

from ..recordings.messages import COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC

Parameters = dict[str, Any]
LASER_GAP_US = 160  # between two time-of-flight cameras' pulses, so that they do not blind each other
MAX_SUBORDINATES = 8  # in one daisy chain


@dataclass(frozen=True)
class Wiring:
    """A driver's parameters for cameras that are joined by sync cables."""

    master: Parameters
    subordinate: Parameters
    laser_delay: str  # the name of the one in microseconds


@dataclass(frozen=True)
class Preset:
    """One driver. In its parameters, text may hold {name} and {serial}."""

    package: str
    executable: str
    topics: dict[str, str]  # color, depth and info, within the camera's namespace
    registration: str  # what makes it send depth in the colour camera's view
    parameters: Parameters = field(default_factory=dict)
    wiring: Wiring | None = None
    parent: str = ""  # the namespace above the camera's name
    private_topics: bool = False  # the last part of the camera's namespace is the node's name
    shares_frames: bool = False  # every instance uses the same TF frames, so its TF must stay off the common topics
    count: str = ""  # the parameter that says how many such cameras this host opens


AZURE_KINECT = Preset(
    "azure_kinect_ros_driver",
    "node",
    {"color": COLOR_TOPIC, "depth": DEPTH_TOPIC, "info": INFO_TOPIC},
    f"use the topic {DEPTH_TOPIC}, with color_enabled:=true",
    {
        "sensor_sn": "{serial}",
        "color_enabled": True,
        "color_resolution": "720P",
        "depth_mode": "NFOV_UNBINNED",
        "fps": 15,
        "point_cloud": False,
        "rgb_point_cloud": False,
    },
    Wiring({"wired_sync_mode": 1}, {"wired_sync_mode": 2}, "subordinate_delay_off_master_usec"),
    shares_frames=True,
)


def _femto(align_mode: str) -> Preset:
    streams = {"color": (1280, 720, 15, "MJPG"), "depth": (640, 576, 15, "Y16")}
    formats = {
        f"{stream}_{key}": value
        for stream, values in streams.items()
        for key, value in zip(("width", "height", "fps", "format"), values, strict=True)
    }
    chosen = {"camera_name": "{name}", "serial_number": "{serial}", "enable_color": True, "enable_frame_sync": True}
    return Preset(
        "orbbec_camera",
        "orbbec_camera_node",
        {"color": "color/image_raw", "depth": "depth/image_raw", "info": "color/camera_info"},
        "start the driver with depth_registration:=true",
        chosen | formats | {"depth_registration": True, "align_mode": align_mode, "time_domain": "global"},
        Wiring(
            {"sync_mode": "primary", "trigger_out_enabled": True},
            {"sync_mode": "secondary_synced", "trigger_out_enabled": False},
            "depth_delay_us",
        ),
        count="device_num",
    )


REALSENSE = Preset(
    "realsense2_camera",
    "realsense2_camera_node",
    {"color": "color/image_raw", "depth": "aligned_depth_to_color/image_raw", "info": "color/camera_info"},
    "start the driver with align_depth.enable:=true, and use the topic aligned_depth_to_color/image_raw",
    {"camera_name": "{name}", "serial_no": "_{serial}", "align_depth.enable": True, "enable_sync": True}
    | {f"enable_{stream}": False for stream in ("infra", "infra1", "infra2", "gyro", "accel")},  # on by default
    parent="camera",
    private_topics=True,
)

DRIVERS = {"azure_kinect": AZURE_KINECT, "femto_bolt": _femto("SW"), "femto_mega": _femto("HW"), "realsense": REALSENSE}
