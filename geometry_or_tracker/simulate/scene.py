"""A room and everything that moves in it, as a function of time."""

from functools import partial

import numpy as np
from numpy.random import Generator

from . import furniture
from .furniture import DARK, ENAMEL, STEEL
from .patterns import Array
from .person import BONES, Person
from .room import DOOR_HALF, DOOR_HEIGHT, Room
from .schedule import Schedule, ease
from .shapes import Builder, Material, Parts, aimed, placement

_HANDLE = np.array([[-0.4, 0.17, 1.02, 1], [-0.4, -0.17, 1.02, 1]])  # where the wrists are, in the trolley's frame


class Lamp:
    """A surgical lamp on a swinging arm, which keeps pointing at the wound. Its bones are the arm and the head."""

    def __init__(self, b: Builder, first_bone: int, rng: Generator, room: Room, azimuth: float, level: float) -> None:
        self._wound, self._azimuth = room.wound, azimuth
        self._head = np.array([rng.uniform(0.65, 0.9), 0, rng.uniform(2.25, 2.35), 1])
        self._rate, self._phase = rng.uniform(0.25, 0.5), rng.uniform(0, 2 * np.pi)
        arm, elbow = b.on(first_bone), (self._head[0] + 0.2, 0, level)
        arm.tube((0, 0, level), elbow, 0.033, ENAMEL)
        arm.ball(elbow, 0.05, STEEL)
        arm.tube(elbow, self._head[:3], 0.025, ENAMEL)
        furniture.lamp_head(b.on(first_bone + 1, "lamp"), rng.uniform(0.23, 0.31))

    def bones(self, time: float) -> list[Array]:
        """room_from_bone [4, 4] for both bones."""
        arm = placement((0, 0, 0), self._azimuth + 0.6 * np.tanh(2 * np.sin(self._rate * time + self._phase)))
        head = (arm @ self._head)[:3]
        return [arm, aimed(head, self._wound - head, arm[:3, 1])]


class Scene:
    """Bodies are numbered: the staff, then the trolley if there is one, two lamps and the door."""

    def __init__(self, rng: Generator, staff: int, gowns: bool = False) -> None:
        self.room = Room(rng)
        self.schedule = Schedule(self.room, staff, rng)
        self._start = self.schedule.lively_time()
        b, gown, scrubs = Builder(), furniture.theatre_color(rng), furniture.theatre_color(rng)
        sterile = [index < self.schedule.surgeons for index in range(staff)]
        self._staff = [Person(b, i * BONES, rng, gown if s else scrubs, s, gowns) for i, s in enumerate(sterile)]
        bones = [BONES] * staff  # of each body
        if self.schedule.has_trolley:
            _pushed_trolley(b.on(sum(bones), "trolley"), rng)
            bones.append(1)
        self._lamps, azimuth = [], rng.uniform(0, 2 * np.pi)
        for index in range(2):
            level = self.room.height - 0.15 - 0.1 * index
            self._lamps.append(Lamp(b, sum(bones), rng, self.room, azimuth + np.pi * index, level))
            bones.append(2)
        _door(b.on(sum(bones)), rng)
        self.parts = b.parts()  # the moving ones, on their bones
        self.body_ids = np.repeat(np.arange(len(bones) + 1), [*bones, 1])[self.parts.bone]  # of each part

    def moving(self, time: float) -> Parts:
        """The moving parts in the room frame, `time` seconds into the recording."""
        time += self._start
        poses, bones = self.schedule.poses(time), []
        trolley = [placement((*poses[-1, :2], 0), poses[-1, 2])] if self.schedule.has_trolley else []
        for index, person in enumerate(self._staff):
            grips = (_HANDLE @ trolley[0].T)[:, :3] if trolley and person is self._staff[-1] else None
            bones += person.bones(time, partial(self._pose, index), grips)
        bones += trolley + [bone for lamp in self._lamps for bone in lamp.bones(time)]
        return self.parts.posed(np.stack([*bones, self._room_from_door(poses)]))

    def _pose(self, person: int, time: float) -> Array:
        return self.schedule.poses(time)[person]

    def _room_from_door(self, poses: Array) -> Array:
        """It slides open for whoever comes near."""
        nearest = np.linalg.norm(poses[:, :2] - self.room.room_from_door[:2, 3], axis=1).min()
        return self.room.room_from_door @ placement((0, -2 * DOOR_HALF * float(ease((1.6 - nearest) / 0.8)), 0))


def _pushed_trolley(b: Builder, rng: Generator) -> None:
    furniture.trolley(b, rng, (0.3, 0.22), 0.88)
    b.tube((-0.33, -0.22, 0.99), (-0.33, 0.22, 0.99), 0.015, STEEL)
    for y in (-0.21, 0.21):
        b.tube((-0.28, y, 0.86), (-0.33, y, 0.99), 0.013, STEEL)


def _door(b: Builder, rng: Generator) -> None:
    paint = Material(furniture.hue(rng, (0.05, 0.65), (0.1, 0.5), (0.6, 0.85)), gloss=0.2)
    b.box((0, 0, DOOR_HEIGHT / 2), (0.02, DOOR_HALF + 0.03, DOOR_HEIGHT / 2), paint)
    b.box((0, 0, 0.16), (0.024, DOOR_HALF, 0.15), STEEL)
    b.box((0, 0, 1.55), (0.024, 0.22, 0.25), DARK)
    b.box((0, 0, 1.55), (0.028, 0.19, 0.22), Material((0.6, 0.72, 0.8), gloss=0.6))
