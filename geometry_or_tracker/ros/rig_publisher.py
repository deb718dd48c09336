"""A rig as the rest of ROS sees it: latched whole, as TF, and as corrected CameraInfo."""

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from geometry_or_tracker.msg import Rig as RigMessage

from ..geometry import InputError, Rig
from ..recordings.messages import camera_namespace
from . import convert, names, qos
from .frusta import Frusta


class RigPublisher:
    """Everything is latched, so listeners that start late get the newest calibration and no other."""

    def __init__(self, node: Node, parent_frame: str) -> None:
        if parent_frame == names.ROOM or parent_frame.startswith(("/", f"{names.ROOM}_")):
            raise InputError(
                f"parent_frame must be another TF frame than ours, with no leading slash: {parent_frame!r}"
            )
        self._node, self._parent_frame = node, parent_frame
        self._whole = node.create_publisher(RigMessage, names.RIG, qos.LATCHED)
        # Not StaticTransformBroadcaster: Jazzy's ignores new values for a frame that it has sent before.
        self._tf = node.create_publisher(TFMessage, "/tf_static", qos.LATCHED)
        self._frusta, self._markers = Frusta(), node.create_publisher(MarkerArray, names.FRUSTA, qos.LATCHED)
        self._info_publishers: dict[str, Publisher] = {}
        self._infos: dict[str, CameraInfo] = {}

    def publish(self, rig: Rig, stamp_ns: int) -> None:
        """A new calibration. The latched rig goes last, so that whoever has it can count on the rest."""
        self._infos = {
            name: convert.info_message(convert.header(stamp_ns, convert.optical_frame(name)), camera)
            for name, camera in rig.placed.items()
        }
        for name in self._info_publishers.keys() - self._infos.keys():
            self._node.destroy_publisher(self._info_publishers.pop(name))
        for name, info in self._infos.items():
            if name not in self._info_publishers:
                topic = f"{camera_namespace(name)}/camera_info"
                self._info_publishers[name] = self._node.create_publisher(CameraInfo, topic, qos.LATCHED)
            self._info_publishers[name].publish(info)
        poses = {name: camera.room_from_camera for name, camera in rig.cameras.items()}
        transforms = [convert.transform_message(stamp_ns, n, pose) for n, pose in poses.items() if pose is not None]
        if self._parent_frame:
            transforms.append(
                TransformStamped(header=convert.header(stamp_ns, self._parent_frame), child_frame_id=names.ROOM)
            )
        self._tf.publish(TFMessage(transforms=transforms))
        self._markers.publish(self._frusta.draw(rig))
        self._whole.publish(convert.rig_message(stamp_ns, rig))

    def repeat_info(self, name: str, stamp: object) -> None:
        """The corrected CameraInfo again with an image's stamp, for subscribers that pair the two."""
        if name in self._infos and self._info_publishers[name].get_subscription_count():
            self._infos[name].header.stamp = stamp
            self._info_publishers[name].publish(self._infos[name])
