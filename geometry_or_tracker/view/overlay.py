"""Tracks and their trails, drawn over every camera's image."""

import colorsys
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Camera, FrameSet, Rig, View, rigid
from ..geometry.files import replacing

_TILE_WIDTH = 640  # pixels
_BEHIND = 0.15  # metres beyond the measured surface from which a point is hidden from that camera
_SUBPIXEL_BITS = 4
_BACKGROUND = 24

Picture = NDArray[np.uint8]  # [H, W, 3] RGB


def draw_tracks(rig: Rig, frames: FrameSet, trails: NDArray, groups: NDArray) -> Picture:
    """One tile a camera. `trails` [T, N, 3] ends at the instant of `frames`; tracks of one of `groups` [N] share a hue.

    A track that a camera sees is a dot with its trail; one that is hidden from it is a small ring.
    """
    colors = [_color(group) for group in groups.tolist()]
    tiles = [_tile(name, rig.cameras[name], view, trails, colors) for name, view in frames.views.items()]
    columns = math.ceil(math.sqrt(len(tiles)))
    height = max(len(tile) for tile in tiles)
    picture = np.full((math.ceil(len(tiles) / columns) * height, columns * _TILE_WIDTH, 3), _BACKGROUND, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * height, index % columns * _TILE_WIDTH
        picture[top : top + len(tile), left : left + _TILE_WIDTH] = tile
    return picture


def save_picture(path: Path, picture: Picture) -> None:
    """In the format of the path's suffix."""
    with replacing(path) as draft:
        draft.write_bytes(cv2.imencode(path.suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes())


def _color(group: int) -> tuple[float, ...]:
    """Steps of the golden ratio keep neighbouring numbers far apart in hue."""
    return tuple(255 * channel for channel in colorsys.hsv_to_rgb(group * 0.618 % 1, 0.8, 1))


def _tile(name: str, camera: Camera, view: View, trails: NDArray, colors: list[tuple[float, ...]]) -> Picture:
    scale = _TILE_WIDTH / camera.width
    size = _TILE_WIDTH, round(camera.height * scale)
    tile = cv2.resize(view.color, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    tile = (tile * 0.75).astype(np.uint8)
    if camera.room_from_camera is None:
        name += " (not placed)"
    else:
        pixels, seen = _project(camera, view, trails)
        pixels = ((pixels + 0.5) * scale - 0.5) * 2**_SUBPIXEL_BITS
        for index in np.flatnonzero(np.isfinite(pixels[-1, :, 0])):
            _draw_track(tile, pixels[:, index], colors[index], seen[index])
    for color, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)):
        cv2.putText(tile, name, (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, color, thickness, cv2.LINE_AA)
    return tile


def _project(camera: Camera, view: View, trails: NDArray) -> tuple[NDArray, NDArray]:
    """Pixels [T, N, 2], NaN outside the image, and whether nothing hides the last ones [N]."""
    points = rigid.transform(rigid.invert(torch.tensor(camera.room_from_camera)), torch.tensor(trails).double())
    pixels = camera.project(points)
    pixels[~((pixels >= 0) & (pixels < torch.tensor([camera.width, camera.height]))).all(-1)] = torch.nan
    surface = camera.depth_at(pixels[-1], torch.from_numpy(view.depth))
    return pixels.numpy(), ((surface == 0) | (points[-1, :, 2] < surface + _BEHIND)).numpy()


def _draw_track(tile: Picture, pixels: NDArray, color: tuple[float, ...], seen: bool) -> None:
    """`pixels` [T, 2] in fixed point. The trail goes back to where the track last left the image."""
    trail = pixels[np.flatnonzero(np.isnan(pixels[:, 0])).max(initial=-1) + 1 :].round().astype(np.int32)
    if seen:
        cv2.polylines(tile, [trail], False, [0.8 * channel for channel in color], 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    radius, thickness = 2 << _SUBPIXEL_BITS, cv2.FILLED if seen else 1
    cv2.circle(tile, trail[-1].tolist(), radius, color, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
