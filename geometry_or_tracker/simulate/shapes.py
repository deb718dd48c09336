"""Everything in the room is made of parts: boxes, balls and tubes, stretched and fixed to rigid bones."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .patterns import Array, Pattern


class Shape(IntEnum):
    """Unit shapes, from -1 to 1 along each axis."""

    BOX = 0
    BALL = 1
    TUBE = 2  # along z, closed, with radius 1 + taper * z


@dataclass(frozen=True)
class Material:
    """How a surface looks."""

    color: ArrayLike  # RGB, 0 to 1, as displayed
    pattern: Pattern = Pattern.MOTTLED
    tile: float = 1.0  # metres that the pattern covers; 0 fits it to the part
    gloss: float = 0.05
    glow: float = 0.0  # 1 shines by itself


@dataclass(frozen=True, eq=False)
class Parts:
    """P parts, each in the frame of its bone until they are `posed`."""

    shape: NDArray  # [P] of Shape
    centre: Array  # [P, 3] metres
    rotation: Array  # [P, 3, 3] the part's axes as columns
    half: Array  # [P, 3] metres
    taper: Array  # [P]
    bone: NDArray  # [P]
    label: NDArray  # [P] kind of part for the truth tracks; "" carries none
    color: Array  # [P, 3]
    pattern: NDArray  # [P] of Pattern
    tile: Array  # [P]
    gloss: Array  # [P]
    glow: Array  # [P]

    def __len__(self) -> int:
        return len(self.shape)

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def posed(self, room_from_bone: Array) -> "Parts":
        """The parts in the room frame, for bones at [B, 4, 4]."""
        rotation, origin = room_from_bone[self.bone, :3, :3], room_from_bone[self.bone, :3, 3]
        centre = origin + (rotation @ self.centre[..., None])[..., 0]
        return replace(self, centre=centre, rotation=rotation @ self.rotation)

    def unit_from_room(self) -> Array:
        """[P, 3, 3] that take offsets from a part's centre to its unit shape."""
        return self.rotation.transpose(0, 2, 1) / self.half[..., None]

    def bounds(self) -> Array:
        """Half sizes [P, 3] of the boxes that hold the parts, along their own axes."""
        return self.half * (1 + np.abs(self.taper)[:, None] * [1, 1, 0])

    def contains(self, index: int, points: Array, margin: float = 0.0) -> NDArray[np.bool_]:
        """Whether points [..., 3] are inside one part, grown by `margin` metres."""
        unit = (points - self.centre[index]) @ (self.rotation[index] / (self.half[index] + margin))
        x, y, z = np.abs(unit[..., 0]), np.abs(unit[..., 1]), unit[..., 2]
        if self.shape[index] == Shape.BALL:
            return x * x + y * y + z * z < 1
        across = np.maximum(x, y) if self.shape[index] == Shape.BOX else np.hypot(x, y)
        return (across < 1 + self.taper[index] * z) & (np.abs(z) < 1)


class Builder:
    """Collects parts. `at` and `on` give builders that add to the same collection."""

    def __init__(self) -> None:
        self._rows: list[tuple] = []
        self._bone_from_here: Array = np.eye(4)
        self._bone, self._label = 0, ""

    def at(self, origin: ArrayLike = (0, 0, 0), yaw: float = 0.0, pitch: float = 0.0) -> "Builder":
        """A builder whose frame is moved and turned from this one's."""
        return self._derived(self._bone_from_here @ placement(origin, yaw, pitch), self._bone, self._label)

    def on(self, bone: int, label: str = "") -> "Builder":
        """A builder in the frame of a bone."""
        return self._derived(np.eye(4), bone, label)

    def box(self, centre: ArrayLike, half: ArrayLike, material: Material) -> None:
        """A box along this frame's axes."""
        self._add(Shape.BOX, placement(centre), half, material)

    def ball(self, centre: ArrayLike, half: ArrayLike, material: Material) -> None:
        """An ellipsoid, or a sphere if `half` is one number."""
        self._add(Shape.BALL, placement(centre), half, material)

    def tube(
        self, start: ArrayLike, end: ArrayLike, radius: float, material: Material, flare: float = 1.0, flat: float = 1.0
    ) -> None:
        """A tube whose radius grows by the factor `flare` towards its end, squeezed by `flat` along x."""
        start, end = np.asarray(start, float), np.asarray(end, float)
        middle = radius * (1 + flare) / 2
        half = middle * flat, middle, np.linalg.norm(end - start) / 2
        self._add(Shape.TUBE, aimed((start + end) / 2, end - start), half, material, (flare - 1) / (flare + 1))

    def parts(self) -> Parts:
        """Everything added so far."""
        return Parts(*(np.array(column) for column in zip(*self._rows, strict=True)))

    def _derived(self, bone_from_here: Array, bone: int, label: str) -> "Builder":
        other = Builder()
        other._rows, other._bone_from_here, other._bone, other._label = self._rows, bone_from_here, bone, label
        return other

    def _add(self, shape: Shape, here_from_part: Array, half: ArrayLike, look: Material, taper: float = 0.0) -> None:
        bone_from_part = self._bone_from_here @ here_from_part
        form = (
            shape,
            bone_from_part[:3, 3],
            bone_from_part[:3, :3],
            np.full(3, half, float),
            taper,
            self._bone,
            self._label,
        )
        self._rows.append((*form, np.full(3, look.color, float), look.pattern, look.tile, look.gloss, look.glow))


def placement(origin: ArrayLike, yaw: float = 0.0, pitch: float = 0.0) -> Array:
    """[4, 4] for a frame at `origin`, turned about z and then tipped forward about its y. x is forward, z up."""
    cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
    matrix = np.array([[cy * cp, -sy, cy * sp, 0], [sy * cp, cy, sy * sp, 0], [-sp, 0, cp, 0], [0, 0, 0, 1]])
    matrix[:3, 3] = origin
    return matrix


def aimed(origin: ArrayLike, z: Array, x_hint: ArrayLike = (1, 0, 1e-6)) -> Array:
    """[4, 4] for a frame at `origin` with the given z axis, and its x axis as near to `x_hint` as can be."""
    z = unit_vector(z)
    x = unit_vector(np.asarray(x_hint) - z * (z @ np.asarray(x_hint)))
    y = z[1] * x[2] - z[2] * x[1], z[2] * x[0] - z[0] * x[2], z[0] * x[1] - z[1] * x[0]
    matrix = np.eye(4)
    matrix[:3, 0], matrix[:3, 1], matrix[:3, 2], matrix[:3, 3] = x, y, z, origin
    return matrix


def unit_vector(vector: Array) -> Array:
    """The direction of a vector [3]."""
    return vector / np.sqrt(vector @ vector)
