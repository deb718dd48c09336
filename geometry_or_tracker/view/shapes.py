"""What a rig looks like in 3D."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, Rig

_EDGES = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (2, 3), (3, 4), (4, 1), (1, 5), (5, 2)]


def frustum(camera: Camera, length: float) -> NDArray[np.float64]:
    """Lines [10, 2, 3] in the room frame: a placed camera's pyramid, with a gable on the top of its image."""
    assert camera.room_from_camera is not None
    pixels = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0.5, -0.25)]) * (camera.width, camera.height)
    corners = np.pad((pixels - camera.K[:2, 2]) / camera.K.diagonal()[:2], ((0, 0), (0, 1)), constant_values=1)
    points = np.vstack([np.zeros(3), length * corners])
    return (points @ camera.room_from_camera[:3, :3].T + camera.room_from_camera[:3, 3])[_EDGES]


def frustum_length(placed: Iterable[Camera]) -> float:
    """Metres: small enough for cameras that stand close together."""
    centres = [np.asarray(camera.room_from_camera)[:3, 3] for camera in placed]
    return float(np.clip(0.06 * np.ptp(centres, axis=0).max(), 0.04, 0.35)) if len(centres) > 1 else 0.2


def poses(rig: Rig) -> NDArray[np.float64]:
    """room_from_camera [C, 4, 4] of the placed cameras."""
    return np.array([camera.room_from_camera for camera in rig.placed.values()]).reshape(-1, 4, 4)
