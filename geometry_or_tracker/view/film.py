"""The picture of one scene: the room in 3D, and round it every camera's image, all with the tracks' trails."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Rig
from ..track.views import frame_change
from .drawing import Captions, Picture, blank, draw_lines, draw_tracks
from .palette import Health
from .playback import Scene
from .shapes import frustum, frustum_length
from .viewpoint import Viewpoint

_GAP = 2  # pixels between tiles
_TONES = (195 * np.linspace(0, 1, 256) ** 0.87).astype(np.uint8)


class Film:
    """Draws pictures of one size, at most `width` pixels each way, for the `cameras` of a recording."""

    def __init__(self, cameras: Rig, width: int) -> None:
        columns, rows, span = _grid(len(cameras.cameras))
        aspect = float(np.median([camera.height / camera.width for camera in cameras.cameras.values()]))
        cell = min(width / columns, width / (rows * aspect))
        self.cell = 2 * int(cell / 2), 2 * max(2, int(cell * aspect / 2))  # H.264 needs even sides
        self.size = columns * self.cell[0], rows * self.cell[1]
        self._room_size = span * self.cell[0] - _GAP, span * self.cell[1] - _GAP
        free = [(row, column) for row, column in product(range(rows), range(columns)) if max(row, column) >= span]
        self._places = dict(zip(cameras.cameras, free, strict=False))
        self._text, self._dot = max(0.36, width / 3000), max(1.3, width / 750)
        self._framed: tuple[Rig, Viewpoint] | None = None

    def draw(self, scene: Scene) -> Picture:
        """[height, width, 3]."""
        picture = blank(*self.size)
        picture[: self._room_size[1], : self._room_size[0]] = self._room(scene)
        for name, (row, column) in self._places.items():
            tile = self._tile(scene, name)
            left = column * self.cell[0] + (self.cell[0] - tile.shape[1]) // 2
            top = row * self.cell[1] + (self.cell[1] - tile.shape[0]) // 2
            picture[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        return picture

    def _viewpoint(self, scene: Scene) -> Viewpoint:
        """It stands still unless the room frame moves."""
        if self._framed is None or (self._framed[0] is not scene.rig and frame_change(self._framed[0], scene.rig)):
            self._framed = scene.rig, Viewpoint.framing(scene.rig, scene.cloud, self._room_size)
        return self._framed[1]

    def _room(self, scene: Scene) -> Picture:
        viewpoint, trails = self._viewpoint(scene), scene.trails
        picture = viewpoint.paint(scene.cloud, _subdued(scene.cloud.rgb), relief=0.3)
        pixels = viewpoint.project(trails.xyz)[0]
        draw_tracks(picture, pixels, trails.colors, trails.seen, self._dot)
        captions = Captions(picture, self._text)
        captions.add(f"{scene.seconds:.1f} s, frame {scene.frame}", (0, 0))
        for name, camera in scene.rig.placed.items():
            lines = viewpoint.project(frustum(camera, frustum_length(scene.rig.placed.values())))[0]
            draw_lines(picture, lines, Health.of(camera).value)
            captions.add_above(name, lines, Health.of(camera).value)
        for column, label in trails.captions.items():
            captions.add(label, pixels[-1, column] + 2 * self._dot)
        return picture

    def _tile(self, scene: Scene, name: str) -> Picture:
        width, height = self.cell[0] - _GAP, self.cell[1] - _GAP
        if name not in scene.frames.views:
            tile, title = blank(width, height), f"{name}: no image"
        else:
            view = scene.frames.views[name]
            scale = min(width / view.size[0], height / view.size[1])
            size = max(1, round(scale * view.size[0])), max(1, round(scale * view.size[1]))
            tile = _subdued(
                cv2.resize(view.color, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
            )
            title = name if name in scene.rig.placed else f"{name}: not placed"
            if name in scene.rig.placed:
                pixels, seen = scene.trails_in(name)
                pixels[:, ~seen] = np.nan
                draw_tracks(tile, (pixels + 0.5) * scale - 0.5, scene.trails.colors, seen, 0.85 * self._dot)
        Captions(tile, self._text).add(title, (0, 0))
        return tile


def _subdued(rgb: NDArray) -> Picture:
    """Greyer and flatter, so that trails stand out and a dark room still shows."""
    return np.asarray(cv2.LUT(cv2.transform(rgb, 0.85 * np.eye(3) + 0.05), _TONES))


def _grid(cameras: int) -> tuple[int, int, int]:
    """Columns, rows, and the side of the square of cells that the room takes: landscape, with few cells empty."""
    options = [
        (columns * rows - span**2 - cameras, columns * rows, columns, rows, span)
        for rows, columns, span in product(range(1, 7), repeat=3)
        if span <= rows <= columns <= 2 * rows and 2 * span >= rows and span >= min(cameras, 2)
    ]
    return min(option for option in options if option[0] >= 0)[2:]
