"""MM-OR's camera0N.json, in our conventions."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, InputError, rigid
from ..geometry.errors import located

_OPENGL_FROM_OPTICAL = np.diag([1.0, -1, -1, 1])
_ROOM_FROM_WORLD = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # the dataset's y is up


def read_camera(path: Path, distorted: bool = False) -> Camera:
    """The colour camera, which depth is registered to. It is a pinhole, as the dataset's authors use it."""
    with located(path):
        try:
            entry = json.loads(path.read_bytes())["value0"]
            lens = entry["color_parameters"]
            # fov_x and fov_y are focal lengths. intrinsics_matrix is of no use, as its last row repeats the second.
            K = np.array([[lens["fov_x"], 0, lens["c_x"]], [0, lens["fov_y"], lens["c_y"]], [0, 0, 1]])
            dist = _distortion(lens) if distorted else np.zeros(8)
            return Camera(int(lens["width"]), int(lens["height"]), K, dist, _room_from_camera(entry))
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"not an MM-OR camera file: {error}") from None


def _distortion(lens: dict[str, Any]) -> NDArray[np.float64]:
    k, p = _column(lens["radial_distortion"], 6), _column(lens["tangential_distortion"], 2)
    return np.array([*k[:2], *p, *k[2:]])


def _room_from_camera(entry: dict[str, Any]) -> NDArray[np.float64]:
    """camera_pose is the depth camera's, and both transforms have OpenGL's axes."""
    world_from_depth, depth_from_color = (_transform(entry, key) for key in ("camera_pose", "color2depth_transform"))
    return _ROOM_FROM_WORLD @ world_from_depth @ depth_from_color @ _OPENGL_FROM_OPTICAL


def _transform(entry: dict[str, Any], key: str) -> NDArray[np.float64]:
    position, xyzw = _column(entry[key]["translation"], 3), [entry[key]["rotation"][axis] for axis in "xyzw"]
    with located(key):
        return rigid.from_position_and_xyzw(position, xyzw).numpy()


def _column(entries: dict[str, float], length: int) -> list[float]:
    return [entries[f"m{row}0"] for row in range(length)]
