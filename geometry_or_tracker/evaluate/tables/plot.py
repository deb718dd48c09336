"""Tracking accuracy against calibration error, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from .trials import Outcome

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 400, 60, 500, 20, 345  # pixels
_ERROR = "worst_placed_cm"
_CURVES = {"AJ_room": ("AJ at 5 to 40 cm", "#0072b2"), "AJ_tight": ("AJ at 1 to 20 cm", "#d55e00")}
_SHAPES = ("M-5-5h10v10h-10z", "M0-7l7 7l-7 7l-7-7z", "M0-7l7 12h-14z")
_TICKS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)  # centimetres


def as_svg(curve: Sequence[Outcome], marks: Mapping[str, Outcome]) -> str | None:
    """Lines through the means of `curve`, and a mark for each scene of the others. None without truth."""
    means = [{name: outcome.mean(name) or 0.0 for name in (_ERROR, *_CURVES)} for outcome in curve if _scenes(outcome)]
    if not means:
        return None
    marked = {label: scenes for label, outcome in marks.items() if (scenes := _scenes(outcome))}
    worst = max(figures[_ERROR] for group in (means, *marked.values()) for figures in group)
    axes = _Axes(next((tick for tick in _TICKS[1:] if tick >= worst), _TICKS[-1]))
    parts = [*axes.frame(), *_series(axes, means, marked), *_legend(list(marked))]
    style = 'font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" {style}>'
    return "\n".join([head, f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>', *parts, "</svg>", ""])


class _Axes:
    """Errors are spaced by log(1 + cm), which has room for 0."""

    def __init__(self, most: float) -> None:
        self._most = most

    def at(self, error: float, percent: float) -> tuple[float, float]:
        across = math.log1p(min(error, self._most)) / math.log1p(self._most)
        return round(_LEFT + (_RIGHT - _LEFT) * across, 1), round(_BOTTOM + (_TOP - _BOTTOM) * percent / 100, 1)

    def frame(self) -> Iterator[str]:
        for tick in (tick for tick in _TICKS if tick <= self._most):
            x = self.at(tick, 0)[0]
            yield f'<path d="M{x} {_TOP}V{_BOTTOM}" stroke="#ddd"/>' + _text(x, _BOTTOM + 18, str(tick), "middle")
        for tick in range(0, 101, 20):
            y = self.at(0, tick)[1]
            yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd"/>' + _text(_LEFT - 10, y + 4, str(tick), "end")
        yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Error of the worst camera, cm", "middle")
        yield f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 18, "Average Jaccard, %", "middle")}</g>'


def _scenes(outcome: Outcome) -> list[dict[str, float]]:
    return [figures for figures in outcome.scenes.values() if {_ERROR, *_CURVES} <= figures.keys()]


def _series(
    axes: _Axes, means: Sequence[Mapping[str, float]], marked: Mapping[str, Sequence[Mapping[str, float]]]
) -> Iterator[str]:
    for name, (_, colour) in _CURVES.items():
        points = " ".join("{},{}".format(*axes.at(figures[_ERROR], figures[name])) for figures in means)
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for shape, scenes in zip(_SHAPES, marked.values(), strict=False):
            yield from (_mark(*axes.at(figures[_ERROR], figures[name]), shape, colour) for figures in scenes)


def _legend(labels: Sequence[str]) -> Iterator[str]:
    keys = [(label, "M-9-2h18v4h-18z", colour, colour) for label, colour in _CURVES.values()]
    keys += [("True rig, turned wrong", "M-9 0h18", "#444", "none")]
    keys += [(label, shape, "#444", "none") for label, shape in zip(labels, _SHAPES, strict=False)]
    for row, (label, shape, colour, fill) in enumerate(keys):
        y = _TOP + 12 + 24 * row
        yield _mark(_RIGHT + 30, y, shape, colour, fill) + _text(_RIGHT + 48, y + 4, label, "start")


def _mark(x: float, y: float, shape: str, colour: str, fill: str = "none") -> str:
    return f'<path transform="translate({x} {y})" d="{shape}" fill="{fill}" stroke="{colour}" stroke-width="2"/>'


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'
