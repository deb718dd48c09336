"""Where the cameras really are, and the wrong calibration that comes with their recording."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..geometry import Camera, DepthCorrection, Rig
from .patterns import Array
from .room import Room
from .settings import SimulationSettings
from .shapes import aimed, unit_vector


def true_rig(rng: Generator, room: Room, settings: SimulationSettings) -> Rig:
    """Cameras round the table, under the ceiling. Their depth scales average to 1, so the room has one true size."""
    count, size = settings.cameras, (settings.width, settings.height or settings.width * 3 // 4)
    azimuths = rng.uniform(0, 2 * np.pi) + (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * 2 * np.pi / max(
        count, 3
    )
    scales, field_of_view = rng.uniform(-0.012, 0.012, count), rng.uniform(72, 92)
    cameras = {}
    for index, scale in enumerate(1 + scales - scales.mean()):
        du, dv = (rng.uniform(-0.004, 0.004, 2) * size[0]).tolist()
        depth = DepthCorrection(float(scale), rng.uniform(-0.012, 0.012), rng.uniform(0.995, 1.005), (du, dv))
        K = _intrinsics(rng, size, field_of_view + rng.uniform(-3, 3))
        cameras[f"cam{index}"] = Camera(*size, K, _distortion(rng), _mount(rng, room, azimuths[index]), depth)
    return Rig(cameras, float(settings.fps), room_frame="origin on the floor under the table, z up")


def given_rig(rng: Generator, rig: Rig, hints: str) -> Rig:
    """What a user would have. Unless it is `true`, its intrinsics are a little off and it has no depth correction."""
    if hints == "true":
        return rig
    nonsense = rng.permutation(len(rig.cameras)) < (len(rig.cameras) + 1) // 2
    cameras = {}
    for (name, camera), wild in zip(rig.cameras.items(), nonsense, strict=True):
        K = camera.K.copy()
        K[:2, :2] *= 1 + rng.uniform(-0.01, 0.01)
        K[:2, 2] += rng.uniform(-0.003, 0.003, 2) * camera.width
        degrees, metres = ((25, 180), (0.5, 2)) if wild and hints == "broken" else ((1, 4), (0.03, 0.12))
        pose = None if hints == "none" else _disturbed(rng, camera, rng.uniform(*degrees), rng.uniform(*metres))
        cameras[name] = Camera(camera.width, camera.height, K, camera.dist, pose)
    return Rig(cameras, rig.fps)


def knocked_rig(rng: Generator, rig: Rig, index: int, degrees: float) -> Rig:
    """The rig after one camera has turned on its mount."""
    name, camera = list(rig.cameras.items())[index]
    turned = replace(camera, room_from_camera=_disturbed(rng, camera, degrees, 0))
    return replace(rig, cameras=rig.cameras | {name: turned})


def _mount(rng: Generator, room: Room, azimuth: float) -> Array:
    direction = np.array([np.cos(azimuth), np.sin(azimuth)])
    to_wall = ((np.where(direction > 0, room.reach[:2], room.reach[2:]) - 0.7) / np.abs(direction)).min()
    eye = np.array([*direction * min(rng.uniform(2.5, 3.7), to_wall), room.height - rng.uniform(0.15, 0.5)])
    forward = np.array([*rng.uniform(-0.45, 0.45, 2), rng.uniform(0.6, 1.0)]) - eye
    right = unit_vector(np.cross(forward, [0, 0, 1])) + np.array([0, 0, rng.uniform(-0.07, 0.07)])
    return aimed(eye, forward, right)


def _intrinsics(rng: Generator, size: tuple[int, int], degrees: float) -> Array:
    focal = size[0] / 2 / np.tan(np.radians(degrees) / 2)
    cx, cy = (np.array(size) - 1) / 2 + rng.uniform(-0.012, 0.012, 2) * size[0]
    return np.array([[focal, 0, cx], [0, focal * rng.uniform(0.998, 1.002), cy], [0, 0, 1]])


def _distortion(rng: Generator) -> Array:
    """Rational, with large terms above and below that nearly cancel, as factory calibrations have them."""
    below = rng.uniform([0.2, -0.3, 0.2], [0.6, 0.2, 0.8])
    k1, k2, k3 = below + rng.uniform([-0.07, -0.02, 0], [0.12, 0.02, 0.03])
    return np.array([k1, k2, *rng.uniform(-1e-3, 1e-3, 2), k3, *below])


def _disturbed(rng: Generator, camera: Camera, degrees: float, metres: float) -> Array:
    assert camera.room_from_camera is not None
    pose = camera.room_from_camera.copy()
    pose[:3, :3] = (
        Rotation.from_rotvec(unit_vector(rng.normal(size=3)) * np.radians(degrees)).as_matrix() @ pose[:3, :3]
    )
    pose[:3, 3] += unit_vector(rng.normal(size=3)) * metres
    return pose
