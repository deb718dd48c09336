"""A member of staff: parts on fifteen bones, and where those bones are for a place on the floor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .furniture import DARK, STEEL, hue
from .patterns import Array, Pattern
from .schedule import ease
from .shapes import Builder, Material, aimed, placement, unit_vector

BONES = 15  # pelvis, chest, head, then for the left and the right: upper arm, forearm, hand, thigh, shin, foot
_STANCE = 0.58  # share of a stride for which a foot is on the floor
_ANKLE = 0.08  # metres above the floor


class _Cut(NamedTuple):
    """Of a gown."""

    length: float = 0.45  # metres below the hips
    flare: float = 1.38  # of the hem against the waist
    flat: float = 0.82  # its depth against its width
    reach: float = 0.25  # metres from the body's middle at which idle hands swing


_CUTS = _Cut(0.3, 1.2, 0.6, 0.18), _Cut(0.6, 1.55, 0.85, 0.27)  # between which they vary


class Person:
    """Trunk, head and feet have x forward and z up; limbs and hands have z along them."""

    def __init__(self, b: Builder, first_bone: int, rng: Generator, cloth: Array, sterile: bool, gowned: bool) -> None:
        self._gowned = sterile or gowned
        self._cut = _Cut(*rng.uniform(*_CUTS)) if gowned else _Cut()
        self._size, self._girth = rng.uniform(0.92, 1.08), rng.uniform(0.9, 1.15)
        self._upper_arm, self._forearm, self._leg = (length * self._size for length in (0.29, 0.27, 0.43))
        self._shoulder = np.array([0, 0.185 * self._girth, 0.42 * self._size])
        self._sterile, self._stride, self._phase = sterile, rng.uniform(1.0, 1.2), rng.random()  # stride in seconds
        self._rates, self._offsets = rng.uniform(0.4, 1.3, (10, 2)) * [1, 2.3], rng.uniform(0, 2 * np.pi, (10, 2))
        self._dress(lambda bone, label: b.on(first_bone + bone, label), rng, cloth * rng.uniform(0.94, 1.06))

    def bones(self, time: float, pose_at: Callable[[float], Array], grips: Array | None = None) -> list[Array]:
        """room_from_bone [4, 4] for each bone. `grips` [2, 3] are room points that the wrists hold on to."""
        x, y, heading, work = pose_at(time)
        fidget = np.sin(self._rates * time + self._offsets) @ [0.7, 0.3]  # [10], each from -1 to 1
        feet = [self._foot(time, pose_at, side) for side in (1, -1)]
        lead = (feet[0][:2, 3] - feet[1][:2, 3]) @ [np.cos(heading), np.sin(heading)]  # of the left foot, metres
        hips = _ANKLE + 1.985 * self._leg - 0.16 * lead**2
        pelvis = placement((x, y, hips), heading - 0.12 * lead)
        lean = 0.04 + work * (0.15 + 0.07 * fidget[0])
        chest = pelvis @ placement((0, 0, 0.08), 0.28 * lead + (0.05 + 0.12 * work) * fidget[1], lean)
        head = chest @ placement((0.01, 0, 0.5 * self._size), (0.5 - 0.25 * work) * fidget[2], 0.05 + 0.3 * work)
        bones, room_from_floor = [pelvis, chest, head], placement((x, y, 0), heading)
        for index, side in enumerate((1, -1)):
            wrist = self._wrist(side, work, lead, fidget[3 + 3 * index : 6 + 3 * index])
            target = _moved(room_from_floor, wrist) if grips is None else grips[index]
            elbow_towards = chest[:3, :3] @ [-1, 0.45 * side, -0.5]
            shoulder = _moved(chest, self._shoulder * [1, side, 1])
            bones += _limb(shoulder, target, self._upper_arm, self._forearm, elbow_towards)
            bones.append(bones[-1] @ placement((0, 0, self._forearm), 0.5 * work * fidget[9], 0.2 * work * fidget[2]))
            hip = _moved(pelvis, np.array([0, 0.085 * side * self._girth, 0]))
            bones += [*_limb(hip, feet[index][:3, 3], self._leg, self._leg, pelvis[:3, 0]), feet[index]]
        return bones

    def _wrist(self, side: int, work: float, lead: float, fidget: Array) -> Array:
        """Over the floor under the body. Sterile hands are carried in front of the chest; others swing."""
        if self._sterile:
            idle = np.array([0.24, 0.15 * side, 1.2 * self._size]) + 0.015 * fidget
        else:
            out = self._cut.reach * side * self._girth
            idle = np.array([0.05 - 0.36 * side * lead, out, 0.9 * self._size + 0.12 * lead**2])
        busy = np.array([0.37, 0.17 * side, 1.2]) + fidget * [0.09, 0.1, 0.07]
        return idle + work * (busy - idle)

    def _foot(self, time: float, pose_at: Callable[[float], Array], side: int) -> Array:
        """A foot stays where the body will be in the middle of its stance, then swings to the next such place."""
        phase = self._phase + 0.25 * side
        stride, share = divmod(time / self._stride + phase, 1)
        before, after = (pose_at((stride + step + _STANCE / 2 - phase) * self._stride) for step in (0, 1))
        swing = max(share - _STANCE, 0) / (1 - _STANCE)
        change = after - before
        change[2] = (change[2] + np.pi) % (2 * np.pi) - np.pi
        x, y, heading, _ = before + ease(swing) * change
        lift = min(np.hypot(change[0], change[1]) + 0.3 * abs(change[2]), 1) * np.sin(np.pi * swing)
        out = 0.1 * side * self._girth
        ankle = x - out * np.sin(heading), y + out * np.cos(heading), _ANKLE + 0.09 * lift
        return placement(ankle, heading + 0.1 * side, 0.5 * lift * (1 - 1.6 * swing))

    def _dress(self, on: Callable[[int, str], Builder], rng: Generator, color: Array) -> None:
        skin = Material(np.array([0.95, 0.78, 0.67]) * rng.uniform(0.45, 1) ** np.array([1, 1.2, 1.3]), gloss=0.1)
        cloth, sleeve = Material(color, Pattern.FOLDS, rng.uniform(0.9, 1.4)), Material(color, Pattern.CREASES, 0.8)
        trousers = Material(color * (0.75 if self._sterile else 0.95), Pattern.FOLDS, 0.9)
        glove = Material([(0.94, 0.9, 0.78), (0.45, 0.55, 0.9), (0.93, 0.93, 0.95)][rng.integers(3)], gloss=0.2)
        shoe = Material(hue(rng, (0.3, 0.9), (0, 0.6), (0.25, 0.95)), gloss=0.2)
        self._trunk(on(0, "trunk"), on(1, "trunk"), cloth)
        _head(on(2, "head"), rng, skin)
        hand = glove if self._sterile or rng.random() < 0.5 else skin
        for first, side in ((3, 1), (9, -1)):
            self._arm(on(first, "arm"), on(first + 1, "arm"), sleeve, sleeve if self._sterile else skin)
            _hand(on(first + 2, "hand"), side, hand)
            self._trouser_leg(on(first + 3, "leg"), on(first + 4, "leg"), trousers)
            on(first + 5, "foot").ball((0.055, 0, -0.035), (0.135, 0.055, 0.047), shoe)
        if self._sterile:
            _instrument(on(11, "instrument"), on(11, "instrument_tip"), rng)

    def _trunk(self, pelvis: Builder, chest: Builder, cloth: Material) -> None:
        waist, top = 0.172 * self._girth, self._shoulder[2]
        if self._gowned:
            length, flare, flat, _ = self._cut
            pelvis.tube((0, 0, 0.09), (0, 0, -length * self._size), waist, cloth, flare=flare, flat=flat)
            belt = Material(np.asarray(cloth.color) * 1.15)
            pelvis.tube((0, 0, 0.06), (0, 0, 0.09), waist + 0.008, belt, flat=flat + 0.01)
        else:
            pelvis.tube((0, 0, 0.09), (0, 0, -0.1), waist, cloth, flare=1.1, flat=0.76)
            chest.box((0.135 * self._girth, 0.07, 0.68 * top), (0.006, 0.03, 0.04), Material(0.95, Pattern.NOTICE, 0))
        chest.ball((0, 0, 0), (0.77 * waist, waist, 0.12), cloth)
        chest.tube((0, 0, 0), (0, 0, top - 0.03), waist, cloth, flare=1.1, flat=0.73)
        chest.ball((0, 0, top - 0.03), (0.81 * waist, 1.17 * waist, 0.105), cloth)

    def _arm(self, upper: Builder, lower: Builder, sleeve: Material, cuff: Material) -> None:
        radius = 0.058 * self._girth
        elbow = radius * (0.88 if self._sterile else 0.7)
        upper.ball((0, 0, 0), radius * 1.04, sleeve)
        upper.tube((0, 0, 0), (0, 0, self._upper_arm), radius, sleeve, flare=0.88)
        lower.ball((0, 0, 0), elbow, cuff)
        lower.tube((0, 0, 0), (0, 0, self._forearm), elbow, cuff, flare=0.66)

    def _trouser_leg(self, thigh: Builder, shin: Builder, cloth: Material) -> None:
        radius = 0.088 * self._girth
        thigh.tube((0, 0, 0), (0, 0, self._leg), radius, cloth, flare=0.78)
        shin.ball((0, 0, 0), 0.78 * radius, cloth)
        shin.tube((0, 0, 0), (0, 0, self._leg), 0.78 * radius, cloth, flare=0.76)


def _head(b: Builder, rng: Generator, skin: Material) -> None:
    pattern = Pattern.PRINT if rng.random() < 0.35 else Pattern.CREASES
    cap, puff = Material(hue(rng, (0.4, 0.85), (0.15, 0.6), (0.55, 0.9)), pattern, 0.4), rng.uniform(1, 1.15)
    mask = Material(hue(rng, (0.42, 0.6), (0.05, 0.3), (0.88, 0.97)), Pattern.CREASES, 0.3)
    b.tube((0, 0, -0.04), (0.005, 0, 0.07), 0.052, skin, flare=0.9)
    b.ball((0.015, 0, 0.125), (0.097, 0.079, 0.115), skin)
    b.at((0, 0, 0.185), pitch=-0.4).ball((0, 0, 0), (0.108 * puff, 0.09 * puff, 0.075), cap)
    b.ball((0.052, 0, 0.08), (0.073, 0.071, 0.055), mask)
    for side in (-1, 1):
        b.ball((0.099, 0.031 * side, 0.145), (0.008, 0.014, 0.008), DARK)


def _hand(b: Builder, side: int, glove: Material) -> None:
    b.ball((0, 0, 0.055), (0.045, 0.027, 0.08), glove)
    b.ball((-0.038, 0.012 * side, 0.055), (0.016, 0.016, 0.045), glove)


def _instrument(b: Builder, tip: Builder, rng: Generator) -> None:
    """A drill or a plain handle, with a shaft."""
    end = rng.uniform(0.2, 0.27)
    handle = Material(hue(rng, (0, 1), (0, 0.7), (0.25, 0.8)), gloss=0.3)
    if rng.random() < 0.5:
        b.tube((0.04, 0, 0.09), (-0.07, 0, 0.09), 0.019, handle)
        b.tube((-0.07, 0, 0.02), (-0.07, 0, 0.16), 0.028, handle, flare=0.75)
        x = -0.07
    else:
        b.tube((0, 0, 0.06), (0, 0, 0.17), 0.017, handle)
        x = 0.0
    b.tube((x, 0, 0.15), (x, 0, end), 0.009, STEEL)
    tip.ball((x, 0, end), (0.017, 0.014, 0.03), STEEL)


def _limb(root: Array, target: Array, upper: float, lower: float, bend: Array) -> list[Array]:
    """Two bones from `root` that end as near to `target` as they can, with their joint towards `bend`."""
    axis = unit_vector(target - root)
    span = min(float((target - root) @ axis), 0.998 * (upper + lower))
    along = (span**2 + upper**2 - lower**2) / (2 * span)
    out = unit_vector(bend - axis * (bend @ axis))
    joint = root + along * axis + np.sqrt(max(upper**2 - along**2, 0)) * out
    return [aimed(root, joint - root, out), aimed(joint, root + span * axis - joint, out)]


def _moved(a_from_b: Array, point_b: Array) -> Array:
    return a_from_b[:3, :3] @ point_b + a_from_b[:3, 3]
