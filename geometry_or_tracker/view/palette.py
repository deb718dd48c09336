"""What every picture shares: the colours of bodies, cameras and calibration health, and which tracks to show."""

from colorsys import hsv_to_rgb
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera
from ..track.results import State, Tracks

BACKGROUND = (24, 26, 31)
DIMMED = 0.45  # of a hidden track's brightness
GOOD_SCORE, FAIR_SCORE = 0.7, 0.35
_HUES = 55
# Steps of the golden ratio keep neighbouring ids far apart in hue. The last row, for body -1, is white.
_BODIES = 255 * np.array([*(hsv_to_rgb((0.11 + n * 0.618) % 1, 0.68, 1) for n in range(_HUES)), (0.95, 0.95, 0.95)])
_CAMERAS = (
    "4fa8ff ffa63d 3ddc97 ff6bb5 f5e663 b08cff 4de3e8 ff6b5e a6e04a e8e8e8 2f74d0 c47a2c 1f9e6e c23f85 a39a3a 7a5fd0"
)
_FEW_CAPTIONS, _MOST_CAPTIONS = 24, 100


class Health(Enum):
    """A camera's calibration, with its colour."""

    GOOD = (70, 205, 110)
    FAIR = (240, 205, 60)
    POOR = (255, 135, 40)
    UNCHECKED = (150, 170, 200)  # a pose that was only given, or that no other camera confirms
    NOT_PLACED = (255, 80, 80)

    @classmethod
    def of(cls, camera: Camera) -> "Health":
        """By its quality score."""
        if camera.room_from_camera is None:
            return cls.NOT_PLACED
        if camera.quality is None or not camera.quality.overlap:
            return cls.UNCHECKED
        score = camera.quality.score
        return cls.GOOD if score >= GOOD_SCORE else cls.FAIR if score >= FAIR_SCORE else cls.POOR

    @property
    def words(self) -> str:
        """Its name, for people."""
        return self.name.lower().replace("_", " ")


def camera_color(index: int) -> tuple[int, ...]:
    """RGB of a rig's `index`th camera."""
    return tuple(bytes.fromhex(_CAMERAS.split()[index]))


def track_colors(body_ids: NDArray, seen: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """[N, 3] RGB by body; darker for tracks that are not `seen`."""
    colors = _BODIES[np.where(body_ids >= 0, body_ids % _HUES, -1)]
    return (colors * np.where(seen, 1, DIMMED)[:, None]).astype(np.uint8)


def shown_rows(tracks: Tracks, most: int) -> NDArray[np.intp]:
    """The followed tracks. If they are too many, those with a label go first."""
    rows = np.flatnonzero((tracks.states <= State.OCCLUDED) & np.isfinite(tracks.positions).all(1))
    unlabelled = [not tracks.labels[row] for row in rows.tolist()]
    return np.sort(rows[np.argsort(unlabelled, kind="stable")[:most]])


def captioned_rows(tracks: Tracks, rows: NDArray[np.intp]) -> list[int]:
    """Which of `rows` to write the label beside: one for each label and body, or for each label if that is crowded."""
    labelled = [row for row in rows.tolist()[::-1] if tracks.labels[row].strip()]
    chosen = {(tracks.labels[row], tracks.body_ids[row]): row for row in labelled}.values()
    if len(chosen) > _FEW_CAPTIONS:
        return sorted({tracks.labels[row]: row for row in labelled}.values())[:_MOST_CAPTIONS]
    return sorted(chosen)
