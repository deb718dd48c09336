"""The few QoS profiles in use. All keep the newest messages, so every queue is bounded."""

from rclpy.qos import DurabilityPolicy, QoSProfile


def kept(depth: int) -> QoSProfile:
    """Reliable, and the last `depth` messages also reach a subscriber that is discovered after they were sent."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


DISCOVERY = 3.5  # seconds until a new process and those already running know each other: DDS announces every 3
IN_FLIGHT = 2  # frames between the player and the tracker in a lossless replay; no queue on the way is shorter

LATCHED = kept(1)
IMAGES = QoSProfile(depth=5)
RECORDED = QoSProfile(depth=30)  # a second or two for the disk to catch up
REPLAYED_IMAGES = kept(5)
REPLAY_FRAMES = kept(1000)
RESULTS = QoSProfile(depth=100)


def cloud(replay: bool) -> QoSProfile:
    """The feature cloud's profile."""
    return kept(IN_FLIGHT) if replay else QoSProfile(depth=IN_FLIGHT)
