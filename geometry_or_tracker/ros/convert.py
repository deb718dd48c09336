"""The core's values as ROS messages, and back."""

import json
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from geometry_or_tracker.msg import Rig as RigMessage
from geometry_or_tracker.msg import TrackArray

from ..geometry import Camera, InputError, Rig, rig_from_dict, rig_to_dict
from ..lift import FeatureCloud
from ..lift.cloud import POINT
from ..recordings.messages import camera_namespace, info_fields, stamp_ns
from ..track import Tracks
from .names import ROOM
from .tracks import flat, track_fields

_DATATYPES = {np.dtype("<f4"): PointField.FLOAT32, np.dtype("u1"): PointField.UINT8}


def header(stamp_ns: int, frame: str = ROOM) -> Header:
    """A header with a capture time."""
    return Header(stamp=Time(nanoseconds=stamp_ns).to_msg(), frame_id=frame)


def optical_frame(camera: str) -> str:
    """Our own frame for a camera. A driver's frames already have parents, and several drivers may share one name."""
    return f"{ROOM}_{camera_namespace(camera)}_optical"


def image_message(header: Header, fields: dict) -> Image:
    """From `color_fields` or `depth_fields`."""
    return Image(header=header, **fields | {"data": flat(fields["data"])})


def info_message(header: Header, camera: Camera) -> CameraInfo:
    """A camera's lens."""
    return CameraInfo(header=header, **info_fields(camera))


def transform_message(stamp_ns: int, name: str, room_from_camera: NDArray[np.float64]) -> TransformStamped:
    """A camera's pose, as a child of the room."""
    xyzw = Rotation.from_matrix(room_from_camera[:3, :3]).as_quat().tolist()
    translation = Vector3(**dict(zip("xyz", room_from_camera[:3, 3].tolist(), strict=True)))
    transform = Transform(translation=translation, rotation=Quaternion(**dict(zip("xyzw", xyzw, strict=True))))
    return TransformStamped(header=header(stamp_ns), child_frame_id=optical_frame(name), transform=transform)


def rig_message(stamp_ns: int, rig: Rig) -> RigMessage:
    """The whole rig, without loss."""
    placed, unplaced, text = list(rig.placed), list(rig.unplaced), json.dumps(rig_to_dict(rig))
    return RigMessage(header=header(stamp_ns), revision=rig.revision, placed=placed, unplaced=unplaced, json=text)


def unpack_rig(message: RigMessage) -> Rig:
    """The inverse of `rig_message`."""
    return rig_from_dict(json.loads(message.json))


def tracks_message(tracks: Tracks, epoch: int = 0) -> TrackArray:
    """The inverse of `unpack_tracks`."""
    return TrackArray(header=header(tracks.stamp_ns), epoch=epoch, **track_fields(tracks))


def cloud_message(cloud: FeatureCloud, segment: int = 0) -> PointCloud2:
    """The whole cloud, without loss.

    PointCloud2 has no place for facts about the whole cloud. So the fields `revision_<n>`, `views_<n>` and
    `segment_<n>` carry them in their names. All point at rgb's unused top byte, cost no space and disturb no reader.
    """
    message = _points_message(cloud.stamp_ns, cloud.to_points())
    spare = next(field.offset for field in message.fields if field.name == "rgb") + 3
    for name in (f"revision_{cloud.revision}", f"views_{len(cloud.xyz)}", f"segment_{segment}"):
        message.fields.append(PointField(name=name, offset=spare, datatype=PointField.UINT8, count=1))
    return message


def unpack_cloud(message: PointCloud2, device: str = "cpu") -> FeatureCloud:
    """The inverse of `cloud_message`."""
    facts = _facts(message)
    if message.point_step != POINT.itemsize or not {"revision", "views"} <= facts.keys():
        raise InputError("this PointCloud2 is not a feature cloud from the lifter")
    points = np.frombuffer(message.data, POINT).reshape(message.height, message.width)
    cloud = FeatureCloud.from_points(points, int(facts["views"]), stamp_ns(message.header), int(facts["revision"]))
    return replace(cloud, xyz=cloud.xyz.to(device), rgb=cloud.rgb.to(device), features=cloud.features.to(device))


def cloud_segment(message: PointCloud2) -> int:
    """How often time had jumped before this cloud."""
    return int(_facts(message).get("segment", 0))


def color_cloud_message(cloud: FeatureCloud, stride: int) -> PointCloud2:
    """For viewing: xyz and rgb of the measured points of every `stride`th row and column."""
    planes = (plane[:, ::stride, ::stride] for plane in (cloud.xyz, cloud.rgb, cloud.features))
    points = FeatureCloud(cloud.stamp_ns, cloud.revision, *planes).to_points()
    measured = points[np.isfinite(points["z"])][["x", "y", "z", "rgb"]]
    return _points_message(cloud.stamp_ns, repack_fields(measured)[None], dense=True)


def _facts(message: PointCloud2) -> dict[str, str]:
    return {key: value for key, _, value in (field.name.partition("_") for field in message.fields)}


def _points_message(stamp_ns: int, points: NDArray[np.void], dense: bool = False) -> PointCloud2:
    """From structured points [rows, columns]."""
    fields = [
        PointField(name=name, offset=offset, datatype=_DATATYPES[kind.base], count=int(np.prod(kind.shape)))
        for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
    ]
    (height, width), step = points.shape, points.itemsize
    layout = {"height": height, "width": width, "point_step": step, "row_step": width * step, "is_dense": dense}
    return PointCloud2(header=header(stamp_ns), fields=fields, data=flat(points.view(np.uint8)), **layout)
