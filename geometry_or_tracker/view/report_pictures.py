"""The pictures of a calibration report, as data URLs. None shows a colour image, so none shows a face or a screen."""

import base64
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Rig, View
from .clouds import Cloud, upward
from .drawing import WHITE, Captions, Picture, draw_lines
from .shapes import frustum, frustum_length
from .viewpoint import Viewpoint

_SIZE = 880, 680
_THUMBNAIL_WIDTH = 240
_SLICE = 0.06  # its thickness, as a share of the scene's height
_ANGLES = {"Room": (42, 25), "From behind": (42, 205), "From above": (90, 0)}  # elevation and turn

Colors = dict[str, tuple[int, ...]]  # by camera


class RoomPictures:
    """Draws clouds from viewpoints that suit a calibrated rig and its cloud."""

    def __init__(self, rig: Rig, cloud: Cloud, colors: Colors) -> None:
        self._names, self._colors, self._length = list(rig.placed), colors, frustum_length(rig.placed.values())
        self._viewpoints = {title: Viewpoint.framing(rig, cloud, _SIZE, *angles) for title, angles in _ANGLES.items()}
        self._up = upward(rig, cloud).astype(np.float32)
        heights = cloud.xyz[cloud.measured] @ self._up
        low, high = np.percentile(heights, [2, 98]) if len(heights) else (0, 0)
        self._level, self._thickness = low + 0.4 * (high - low), _SLICE * (high - low)

    def draw(self, rig: Rig, cloud: Cloud) -> dict[str, str]:
        """By title. The last is a level slice, in which a wall that two cameras disagree on shows twice."""
        colors = np.array([[self._colors[name]] for name in self._names], np.uint8).repeat(cloud.xyz.shape[1], 1)
        pictures = {title: self._picture(rig, cloud, colors, view) for title, view in self._viewpoints.items()}
        within = np.abs(cloud.xyz @ self._up - self._level) < self._thickness / 2
        xyz, normals = np.where(within[..., None], cloud.xyz, np.nan), np.broadcast_to(self._up, cloud.xyz.shape)
        cut = replace(cloud, xyz=xyz, normals=normals, spacing=np.zeros_like(cloud.spacing))
        return pictures | {"Slice": self._picture(rig, cut, colors, self._viewpoints["From above"])}

    def _picture(self, rig: Rig, cloud: Cloud, colors: Picture, viewpoint: Viewpoint) -> str:
        picture = viewpoint.paint(cloud, colors, relief=0.7)
        captions = Captions(picture, 0.6)
        for name, camera in rig.placed.items():
            lines = viewpoint.project(frustum(camera, self._length))[0]
            draw_lines(picture, lines, WHITE)
            captions.add_above(name, lines, self._colors[name])
        return _data_url(picture)


def depth_thumbnail(view: View) -> str:
    """Near is bright, far is dark blue, and black is no measurement."""
    height, width = view.depth.shape
    size = _THUMBNAIL_WIDTH, max(1, _THUMBNAIL_WIDTH * height // width)
    depth = cv2.resize(np.nan_to_num(view.depth, posinf=0), size, interpolation=cv2.INTER_NEAREST)
    near, far = np.percentile(depth[depth > 0], [1, 99]) if (depth > 0).any() else (0, 1)
    levels = np.interp(depth, [near, far + 1e-3], [255, 20]).astype(np.uint8)
    return _data_url(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1] * (depth > 0)[..., None])


def _data_url(picture: NDArray) -> str:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return (
        "data:image/webp;base64,"
        + base64.b64encode(cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, 88])[1].data).decode()
    )
