"""The services that tie the room frame, and its scale, to something physical."""

from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import Point
from rclpy.node import Node

from geometry_or_tracker.srv import PinScale, TieRoom

from ..geometry import InputError, Rig, rigid
from ..rectify import pin_scale, tie_to_camera, tie_to_points

Change = Callable[[Rig], Rig]


def offer_anchoring(node: Node, apply: Callable[[Change], Rig]) -> None:
    """`apply` makes a change to the rig in use and returns the result, or raises InputError."""

    def serve(change: Callable[[Any, Rig], Rig], request: Any, response: Any) -> Any:
        try:
            response.revision, response.success = apply(partial(change, request)).revision, True
        except InputError as error:
            response.message = str(error)
        return response

    node.create_service(PinScale, "pin_scale", partial(serve, _pinned))
    node.create_service(TieRoom, "tie_room", partial(serve, _tied))


def _pinned(request: PinScale.Request, rig: Rig) -> Rig:
    ends: list[str | list[float]] = [*request.cameras, *map(_xyz, request.points)]
    if len(ends) != 2:
        raise InputError(f"a distance has two ends, points or cameras, not {len(ends)}")
    return pin_scale(rig, ends[0], ends[1], request.metres)


def _tied(request: TieRoom.Request, rig: Rig) -> Rig:
    if bool(request.points) == bool(request.camera):
        raise InputError("give either points, or a camera with its pose")
    if request.points:
        return tie_to_points(rig, [*map(_xyz, request.points)], [*map(_xyz, request.known)] or None)
    turn = request.pose.orientation
    pose = rigid.from_position_and_xyzw(_xyz(request.pose.position), [turn.x, turn.y, turn.z, turn.w])
    return tie_to_camera(rig, request.camera, pose.numpy())


def _xyz(point: Point) -> list[float]:
    return [point.x, point.y, point.z]
