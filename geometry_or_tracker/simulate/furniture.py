"""Equipment. Each piece stands on the floor at its builder's origin and faces x."""

import colorsys
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from .patterns import Array, Pattern
from .shapes import Builder, Material

STEEL = Material((0.74, 0.76, 0.79), gloss=0.5)
ENAMEL = Material((0.93, 0.93, 0.91), Pattern.PLAIN, gloss=0.2)
DARK = Material((0.17, 0.18, 0.2), gloss=0.15)
NOTICE = Material(0.95, Pattern.NOTICE, tile=0)
WALL_DEPTH = 0.45  # metres that a piece along a wall may stand out from it


def hue(
    rng: Generator, hues: tuple[float, float], saturation: tuple[float, float], value: tuple[float, float]
) -> Array:
    """An RGB colour from ranges of hue, saturation and value."""
    return np.array(colorsys.hsv_to_rgb(rng.uniform(*hues) % 1, rng.uniform(*saturation), rng.uniform(*value)))


def clinical_color(rng: Generator, saturation: tuple[float, float], value: tuple[float, float]) -> Array:
    """Sand, mint or, most often, blue: the colours of floors, walls and cupboards."""
    shade = np.interp(rng.random(), [0, 0.25, 0.251, 1], [0.07, 0.13, 0.42, 0.63])
    return np.array(colorsys.hsv_to_rgb(shade, rng.uniform(*saturation), rng.uniform(*value)))


def theatre_color(rng: Generator) -> Array:
    """The greens and blues of gowns and drapes."""
    return hue(rng, (0.4, 0.63), (0.35, 0.7), (0.55, 0.82))


def operating_table(b: Builder, rng: Generator, top: float, drape: Material, skin: Material) -> None:
    """Along x, with a draped patient whose head lies at -x."""
    b.box((0, 0, 0.06), (0.5, 0.25, 0.06), STEEL)
    b.box((0, 0, 0.25), (0.19, 0.15, 0.14), DARK)
    b.box((0, 0, top / 2), (0.15, 0.12, top / 2 - 0.05), STEEL)
    b.box((0, 0, top - 0.04), (1.02, 0.26, 0.04), DARK)
    hang, girth = rng.uniform(0.14, 0.26), rng.uniform(0.13, 0.17)
    b.box((0.2, 0, top + 0.01 - hang), (0.86, 0.3, hang), drape)
    sheet = Material(drape.color, Pattern.CREASES, 1.1)
    b.ball((-0.22, 0, top), (0.52, 0.26, girth + 0.02), sheet)
    b.ball((0.4, 0, top), (0.64, 0.27, 0.11), sheet)
    for side in (-1, 1):
        b.ball((0.45, 0.1 * side, top + 0.03), (0.5, 0.1, 0.12), sheet)
        b.ball((0.93, 0.11 * side, top + 0.06), (0.08, 0.08, 0.16), sheet)
    b.ball((-0.16, 0, top + girth - 0.025), (0.19, 0.12, 0.052), Material((0.82, 0.55, 0.33), gloss=0.2))
    b.ball((-0.16, 0, top + girth + 0.015), (0.09, 0.025, 0.016), Material((0.6, 0.12, 0.12), gloss=0.5))
    b.ball((-0.85, 0, top + 0.08), (0.11, 0.08, 0.09), skin)
    b.ball((-0.9, 0, top + 0.08), (0.085, 0.088, 0.095), Material((0.75, 0.85, 0.92), Pattern.CREASES, 0.4))
    b.tube((-0.81, 0, top + 0.18), (-1.35, 0.12, top + 0.05), 0.014, Material((0.7, 0.85, 0.95), gloss=0.4))
    if rng.random() < 0.6:
        b.at((-0.68, 0, top + 0.18), pitch=-0.2).box((0, 0, 0), (0.008, 0.33, 0.2), drape)


def screen(b: Builder, rng: Generator, half_width: float) -> None:
    """A lit monitor centred on the origin."""
    pattern = Pattern.VITALS if rng.random() < 0.55 else Pattern.SCAN
    b.box((0, 0, 0), (0.022, half_width + 0.02, 0.62 * half_width + 0.02), DARK if rng.random() < 0.6 else ENAMEL)
    b.box((0.022, 0, 0), (0.003, half_width, 0.62 * half_width), Material(1.0, pattern, tile=0, glow=1))


def lamp_head(b: Builder, radius: float) -> None:
    """A surgical lamp centred on the origin, shining along z."""
    b.ball((0, 0, 0), (radius, radius, 0.09), ENAMEL)
    b.tube((0, 0, 0), (0, 0, 0.06), radius * 1.02, Material((0.45, 0.55, 0.68), gloss=0.3), flare=0.96)
    b.tube((0, 0, 0.06), (0, 0, 0.095), radius * 0.9, Material((1, 0.98, 0.9), Pattern.PLAIN, glow=1))
    b.tube((0, 0, -0.12), (0, 0, 0.17), 0.045, STEEL, flare=0.4)


def trolley(b: Builder, rng: Generator, half: tuple[float, float], height: float) -> None:
    """Two shelves on castors, with a cloth, a bowl and instruments on top."""
    hx, hy = half
    _castors(b, hx - 0.02, hy - 0.02)
    for x in (0.02 - hx, hx - 0.02):
        for y in (0.02 - hy, hy - 0.02):
            b.tube((x, y, 0.08), (x, y, height - 0.01), 0.014, STEEL)
    b.box((0, 0, 0.25), (hx, hy, 0.012), STEEL)
    b.box((0, 0, 0.34), (0.6 * hx, 0.7 * hy, 0.08), _carton(rng))
    b.box((0, 0, height - 0.05), (hx + 0.01, hy + 0.01, 0.05), Material(theatre_color(rng), Pattern.CREASES, 0.9))
    b.tube((0.5 * hx, 0.45 * hy, height), (0.5 * hx, 0.45 * hy, height + 0.07), 0.055, STEEL, flare=1.6)
    b.box((0.5 * hx, -0.5 * hy, height + 0.03), (0.3 * hx, 0.3 * hy, 0.03), _carton(rng))
    for y in np.linspace(-0.75, 0.75, 5) * hy:
        end = rng.uniform(-0.3, 0) * hx, y + rng.uniform(-0.02, 0.02), height + 0.008
        b.tube((-0.8 * hx, y, height + 0.008), end, 0.008, STEEL)


def anaesthesia_machine(b: Builder, rng: Generator) -> None:
    """Drawers, a work top, gas bottles and a monitor."""
    _drawers(b, rng, 0.22, 0.3, 0.85)
    b.box((-0.1, 0, 1.08), (0.12, 0.29, 0.21), Material(0.9, Pattern.BUTTONS, tile=0))
    screen(b.at((-0.06, 0, 1.46), rng.uniform(-0.6, 0.6)), rng, 0.2)
    for y in (-0.12, 0.1):
        b.tube((0.11, y, 0.87), (0.11, y, 1.05), 0.05, Material(hue(rng, (0, 1), (0.3, 0.7), (0.7, 0.9)), gloss=0.3))


def drip_stand(b: Builder, rng: Generator) -> None:
    """A pole with a bag and a pump."""
    height = rng.uniform(1.75, 2.0)
    b.tube((0, 0, 0.02), (0, 0, 0.08), 0.17, STEEL, flare=0.2)
    b.tube((0, 0, 0), (0, 0, height), 0.013, STEEL)
    b.tube((0, -0.11, height), (0, 0.11, height), 0.008, STEEL)
    b.ball((0, 0.1, height - 0.14), (0.03, 0.06, 0.12), Material((0.85, 0.92, 0.95), gloss=0.6))
    b.box((0.04, 0, 1.15), (0.05, 0.08, 0.07), Material(0.9, Pattern.BUTTONS, tile=0))


def cabinet(b: Builder, rng: Generator, half: float) -> None:
    """Tall, with doors below and stocked shelves above."""
    height, paint = rng.uniform(1.8, 2.1), _paint(rng)
    _drawers(b, rng, 0.2, half, 0.85, paint)
    b.box((-0.19, 0, (height + 0.85) / 2), (0.01, half, (height - 0.85) / 2), paint)
    for side in (-1, 1):
        b.box((-0.03, side * (half - 0.01), (height + 0.85) / 2), (0.17, 0.012, (height - 0.85) / 2), paint)
    levels = np.linspace(0.87, height, 4)
    for below, above in pairwise(levels):
        b.box((-0.03, 0, above), (0.17, half, 0.012), paint)
        _supplies(b.at((0, 0, below)), rng, half - 0.04)


def counter(b: Builder, rng: Generator, half: float) -> None:
    """A work top with supplies or a computer, and maybe a cupboard over it."""
    _drawers(b, rng, 0.2, half, 0.88)
    if rng.random() < 0.5:
        screen(b.at((-0.08, 0, 1.2), rng.uniform(-0.3, 0.3)), rng, 0.24)
        b.tube((-0.12, 0, 0.9), (-0.12, 0, 1.1), 0.025, DARK)
        b.box((0.1, 0, 0.91), (0.06, 0.2, 0.01), DARK)
    else:
        _supplies(b.at((-0.05, 0, 0.9)), rng, half - 0.05)
    if rng.random() < 0.6:
        paint = _paint(rng)
        for side in (-1, 1):
            b.box((-0.07, side * half / 2, 1.85), (0.15, half / 2 - 0.004, 0.3), paint)
            b.box((0.09, side * 0.05, 1.68), (0.01, 0.008, 0.07), DARK)


def tower(b: Builder, rng: Generator, half: float) -> None:
    """A stack of devices under a monitor."""
    half, count = min(half, 0.28), int(rng.integers(3, 6))
    _castors(b, 0.17, half - 0.03)
    b.box((-0.17, 0, 0.8), (0.03, 0.1, 0.72), ENAMEL)
    for level in 0.12 + 0.24 * np.arange(count):
        b.box((0, 0, level), (0.2, half, 0.012), STEEL)
        b.box((0, 0, level + 0.09), (0.18, half - 0.03, 0.08), Material(rng.uniform(0.5, 0.95), Pattern.BUTTONS, 0))
    screen(b.at((-0.1, 0, 1.6), rng.uniform(-0.3, 0.3)), rng, 0.28)


def side_table(b: Builder, rng: Generator, half: float) -> None:
    """A parked trolley."""
    trolley(b, rng, (0.2, half), rng.uniform(0.8, 0.95))
    b.box((-0.215, 0, 1.55), (0.008, 0.7 * half, rng.uniform(0.2, 0.35)), NOTICE)


def bins(b: Builder, rng: Generator, half: float) -> None:
    """Waste bins under a wall display."""
    for side in (-1, 1):
        height, radius, y = rng.uniform(0.45, 0.75), min(0.16, 0.4 * half), side * half / 2
        plastic = Material(
            [(0.9, 0.75, 0.15), (0.8, 0.2, 0.17), (0.25, 0.4, 0.7), (0.8, 0.8, 0.8)][rng.integers(4)], gloss=0.2
        )
        b.tube((0, y, 0), (0, y, height), radius * 0.85, plastic, flare=1.25)
        b.ball((0, y, height), (radius * 1.1, radius * 1.1, 0.04), ENAMEL)
    screen(b.at((-0.19, 0, 1.7)), rng, 0.9 * half)


WALL_PIECES = (cabinet, cabinet, counter, counter, tower, side_table, bins)


def _paint(rng: Generator) -> Material:
    return Material(clinical_color(rng, (0, 0.15), (0.8, 0.97)), gloss=0.15)


def _carton(rng: Generator) -> Material:
    return Material(hue(rng, (0, 1), (0, 0.5), (0.7, 0.98)), Pattern.NOTICE, tile=0)


def _castors(b: Builder, hx: float, hy: float) -> None:
    for x in (-hx, hx):
        for y in (-hy, hy):
            b.ball((x, y, 0.045), (0.045, 0.022, 0.045), DARK)


def _drawers(b: Builder, rng: Generator, hx: float, hy: float, height: float, paint: Material | None = None) -> None:
    front = Material(clinical_color(rng, (0.1, 0.6), (0.6, 0.92)), gloss=0.15)
    b.box((-0.02, 0, 0.05), (hx - 0.03, hy - 0.02, 0.05), DARK)
    b.box((0, 0, height / 2 + 0.04), (hx, hy, height / 2 - 0.04), paint or ENAMEL)
    b.box((0, 0, height + 0.005), (hx + 0.015, hy + 0.01, 0.015), STEEL)
    count = int(rng.integers(2, 5))
    step = (height - 0.14) / count
    for z in 0.12 + step * (np.arange(count) + 0.5):
        b.box((hx, 0, z), (0.008, hy - 0.025, step / 2 - 0.01), front)
        b.box((hx + 0.015, 0, z + step / 5), (0.008, 0.35 * hy, 0.008), STEEL)


def _supplies(b: Builder, rng: Generator, half: float) -> None:
    edges = np.linspace(-half, half, int(half / 0.12) + 1)
    for left, right in pairwise(edges):
        height = rng.uniform(0.04, 0.12)
        if rng.random() < 0.8:
            b.box((0, (left + right) / 2, height), (0.1, (right - left) * rng.uniform(0.3, 0.47), height), _carton(rng))
