"""Cameras whose own images already rule out placing them."""

from collections.abc import Sequence

import numpy as np

from ..geometry import View

_LEAST_DEPTH = 0.005  # share of the pixels
_TOUCHING = 0.15  # metres
_FLAT = 4.0  # grey levels of spread, below which an image shows nothing


def view_fault(view: View) -> str:
    """What is wrong with these images and what would help, or nothing."""
    color = view.color[:: max(1, len(view.color) // 60), :: max(1, len(view.color) // 60)]
    depth = view.depth[:: max(1, len(view.depth) // 120), :: max(1, len(view.depth) // 120)]
    measured = depth[np.isfinite(depth) & (depth > 0)]
    blank = color.std((0, 1)).max() < _FLAT or np.percentile(color, 99) < 16
    if len(measured) < _LEAST_DEPTH * depth.size:
        if blank:
            return "the lens seems covered: the colour image is blank and there is no depth; uncover it"
        return "its depth is all zero, or nearly; check that depth is switched on and that the scene is within range"
    if np.percentile(measured, 90) < _TOUCHING:
        return f"the lens seems covered: all that it sees is within {_TOUCHING} m; uncover it"
    if blank:
        return "the colour lens seems covered: its image is blank; uncover it, or switch on the light"
    return ""


def camera_fault(views: Sequence[View | None]) -> str:
    """Why none of a camera's views can be used, or nothing."""
    faults = [view_fault(view) for view in views if view is not None]
    if not faults:
        return "it delivered no images; check that it is running and synchronized with the others"
    return faults[-1] if all(faults) else ""
