"""The fixed part of a scene: walls, a doorway, the table and the furniture. The origin is on the floor at the table."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from . import furniture
from .furniture import DARK, ENAMEL, STEEL, WALL_DEPTH, clinical_color, hue
from .patterns import Array, Pattern
from .shapes import Builder, Material, Parts, placement

AISLE = np.array([2.4, 1.55])  # half axes, in metres, of the loop round the table that is kept free
DOOR_HALF, DOOR_HEIGHT = 0.65, 2.15
_CORRIDOR = 1.7  # metres from the room's wall to the corridor's far one


@dataclass(frozen=True)
class Station:
    """A place to stand."""

    x: float
    y: float
    heading: float  # radians from the x axis
    work: float  # how far the hands reach out there, 0 to 1


class Room:
    """Drawn from `rng`. Walls are numbered by the side they are on: +x, +y, -x, -y."""

    def __init__(self, rng: Generator) -> None:
        self.reach = np.array([4.05, 3.2, 4.05, 3.2]) + 1.1 * rng.random(4) ** 2  # from the origin to each wall
        self.height = rng.uniform(2.85, 3.4)
        self.low = np.array([*(-self.reach[2:] - _CORRIDOR), 0])  # of a box round the room and its corridor
        self.high = np.array([*(self.reach[:2] + _CORRIDOR), self.height])
        self.table_stations: list[Station] = []
        self.wall_stations: list[Station] = []
        self._wall = Material(clinical_color(rng, (0.02, 0.22), (0.86, 0.98)), Pattern.WALL, rng.uniform(2, 3))
        self._trim = Material(hue(rng, (0.3, 0.7), (0.15, 0.55), (0.45, 0.75)))
        b = Builder()
        self._floor_and_ceiling(b, rng)
        door_wall, cut = rng.integers(4), rng.uniform(0.6, 1.1, 4) * (rng.random(4) < 0.45)
        for side in range(4):
            self._wall_side(b, rng, side, side == door_wall, cut)
        self._table(b, rng)
        self.parts: Parts = b.parts()

    def _floor_and_ceiling(self, b: Builder, rng: Generator) -> None:
        color, tile = clinical_color(rng, (0.04, 0.3), (0.58, 0.8)), rng.uniform(2.4, 4)
        middle, half = (self.low + self.high)[:2] / 2, (self.high - self.low)[:2] / 2 + 0.2
        b.box((*middle, -0.1), (*half, 0.1), Material(color, Pattern.FLOOR, tile, 0.12))
        b.box((*middle, self.height + 0.1), (*half, 0.1), Material(0.9, Pattern.WALL, 2.4, glow=0.6))
        if rng.random() < 0.7:  # the clean-air zone, inlaid
            inlay = Material(0.6 * color + 0.4 * hue(rng, (0, 1), (0.3, 0.7), (0.3, 0.8)), Pattern.FLOOR, tile, 0.12)
            b.box((0, 0, -0.0997), (rng.uniform(1.5, 2.1), rng.uniform(1.2, 1.6), 0.1), inlay)
        for x in (-2.4, 0, 2.4):
            for y in (-1.9, 1.9):
                b.box((x, y, self.height), (0.6, 0.3, 0.015), Material(1.0, Pattern.PLAIN, glow=1))

    def _wall_side(self, room: Builder, rng: Generator, side: int, has_door: bool, cut: Array) -> None:
        """In a wall's frame x points into the room, and y runs from the next wall to the previous one."""
        yaw = side * np.pi / 2 + np.pi
        origin = -self.reach[side] * np.array([np.cos(yaw), np.sin(yaw), 0])
        b, room_from_wall = room.at(origin, yaw), placement(origin, yaw)
        start, end = -self.reach[(side + 1) % 4], self.reach[side - 1]
        if cut[side]:  # a slanted corner
            self._panel(
                b.at((cut[side] / 2, start + cut[side] / 2, 0), np.pi / 4), *(cut[side] * np.array([-0.71, 0.71]))
            )
        first, last = start + max(cut[side], WALL_DEPTH) + 0.1, end - max(cut[side - 1], WALL_DEPTH) - 0.1
        if has_door:
            door = rng.uniform(first + 0.8, last - 2.1)
            self._doorway(b, door, start, end)
            self.room_from_door = room_from_wall @ placement((-0.16, door, 0))
            self.outside = _station(room_from_wall, -0.95, door + 1.7, 0)
            stretches = [(first, door - DOOR_HALF - 0.3), (door + DOOR_HALF + 0.3, last)]
        else:
            self._panel(b, start, end)
            stretches = [(first, last)]
        for left, right in stretches:
            self._furnish(b, rng, room_from_wall, left, right)
        clock = b.at((0, rng.uniform(first, last), 2.5))
        clock.tube((0, 0, 0), (0.03, 0, 0), 0.15, DARK)
        clock.tube((0, 0, 0), (0.035, 0, 0), 0.13, ENAMEL)
        for length, angle in zip((0.11, 0.07), rng.uniform(0, 2 * np.pi, 2), strict=True):
            clock.tube((0.035, 0, 0), (0.035, length * np.cos(angle), length * np.sin(angle)), 0.008, DARK)

    def _panel(self, b: Builder, start: float, end: float) -> None:
        middle, half = (start + end) / 2, (end - start) / 2
        b.box((-0.06, middle, self.height / 2), (0.06, half, self.height / 2 + 0.05), self._wall)
        b.box((0, middle, 0.06), (0.008, half, 0.06), self._trim)
        b.box((0, middle, 1.05), (0.006, half, 0.05), self._trim)

    def _doorway(self, b: Builder, door: float, start: float, end: float) -> None:
        self._panel(b, start, door - DOOR_HALF)
        self._panel(b, door + DOOR_HALF, end)
        self._panel(b.at((-_CORRIDOR, 0, 0)), start - _CORRIDOR, end + _CORRIDOR)
        lintel = (self.height - DOOR_HEIGHT) / 2
        b.box((-0.06, door, DOOR_HEIGHT + lintel), (0.06, DOOR_HALF, lintel), self._wall)
        b.box((-0.05, door, DOOR_HEIGHT + 0.03), (0.07, DOOR_HALF + 0.07, 0.04), STEEL)
        b.box((0.02, door, DOOR_HEIGHT + 0.2), (0.02, 0.2, 0.06), Material((0.9, 0.25, 0.2), glow=0.8))
        for side in (-1, 1):
            b.box((-0.05, door + side * (DOOR_HALF + 0.03), DOOR_HEIGHT / 2), (0.07, 0.04, DOOR_HEIGHT / 2), STEEL)

    def _furnish(self, b: Builder, rng: Generator, room_from_wall: Array, left: float, right: float) -> None:
        while (width := min(rng.uniform(0.7, 1.4), right - left)) > 0.6:
            piece = furniture.WALL_PIECES[rng.integers(len(furniture.WALL_PIECES))]
            piece(b.at((WALL_DEPTH / 2, left + width / 2, 0)), rng, width / 2 - 0.02)
            self.wall_stations.append(_station(room_from_wall, WALL_DEPTH + 0.47, left + width / 2, 0.55))
            left += width + 0.9 * rng.random() ** 2

    def _table(self, room: Builder, rng: Generator) -> None:
        yaw, top = rng.uniform(-0.15, 0.15) + np.pi * rng.integers(2), rng.uniform(0.76, 0.86)
        b, room_from_table = room.at(yaw=yaw), placement((0, 0, 0), yaw)
        drape = Material(furniture.theatre_color(rng), Pattern.FOLDS, 1.3)
        furniture.operating_table(b, rng, top, drape, Material((0.8, 0.62, 0.5)))
        furniture.anaesthesia_machine(b.at((-1.55, rng.uniform(-0.1, 0.1), 0), rng.uniform(-0.2, 0.2)), rng)
        furniture.drip_stand(b.at((-1.1, rng.choice([-0.58, 0.58]), 0), rng.uniform(0, 6)), rng)
        furniture.trolley(b.at((1.48, rng.uniform(-0.15, 0.15), 0), rng.uniform(-0.2, 0.2)), rng, (0.24, 0.38), 0.9)
        self.wound = (room_from_table @ [-0.16, 0, top + 0.2, 1])[:3]
        for x, side in [(-0.3, 1), (-0.15, -1), (0.52, 1), (0.65, -1)]:
            place = room_from_table @ [x, 0.64 * side, 0, 1]
            self.table_stations.append(Station(place[0], place[1], yaw - side * (np.pi / 2 + 0.3 * x), 1.0))
        boom = b.at((rng.uniform(1.25, 1.6), rng.choice([-0.9, 0.9]), 0), rng.uniform(0, 2 * np.pi))
        boom.tube((-0.05, 0, 2.1), (-0.05, 0, self.height), 0.025, ENAMEL)
        furniture.screen(boom.at((0, 0, 2.2), pitch=0.15), rng, 0.27)
        room.tube((0, 0, self.height - 0.3), (0, 0, self.height), 0.07, ENAMEL, flare=1.8)  # carries the lamps


def _station(room_from_wall: Array, x: float, y: float, work: float) -> Station:
    """Facing the wall."""
    place = room_from_wall @ [x, y, 0, 1]
    return Station(place[0], place[1], np.arctan2(-room_from_wall[1, 0], -room_from_wall[0, 0]), work)
