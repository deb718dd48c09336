"""Sort frame sets into each camera's usable views, and name the fault of a camera that has none."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..geometry import Camera, FrameSet, InputError, View

Views = dict[str, list[View | None]]  # by camera, one entry an instant

_LEAST_DEPTH = 0.015  # share of the pixels
_TOUCHING, _REMOTE = 0.15, 50  # metres
_FLAT, _DARK = 4.0, 16  # grey levels: an image with less spread, or no brighter, shows nothing


def usable_views(cameras: Mapping[str, Camera], sets: Sequence[FrameSet], most: int) -> tuple[Views, dict[str, str]]:
    """The views of up to `most` of the sets, and for each camera without any, the cause and what would help."""
    if not sets:
        raise InputError("there are no frames to calibrate from")
    sets = [sets[index] for index in spread(len(sets), 4 * most)]  # enough to choose from
    views: Views = {}
    faults = {}
    for name, camera in cameras.items():
        own, fault = [], "it delivered no images; check that it is running, and synchronized with the others"
        for view in (frames.views.get(name) for frames in sets):
            if view:
                camera.check(name, view)
                view = _cleaned(view)
                fault = _fault(view)
            own.append(None if fault else view)
        if any(own):
            views[name] = own
        else:
            faults[name] = fault
    return fewer_instants(views, most), faults


def fewer_instants(views: Views, most: int) -> Views:
    """About `most` instants, far apart and with many cameras; more only if a camera would be left without a view."""
    present = np.array([[view is not None for view in own] for own in views.values()])
    if not views or present.shape[1] <= most:
        return views
    count = present.sum(0)
    fullest = np.flatnonzero(count >= np.sort(count)[-most])
    chosen = set(fullest[spread(len(fullest), most)].tolist())
    for row in present:
        if not row[list(chosen)].any():
            chosen.add(int((row * count).argmax()))
    return {name: [own[t] for t in sorted(chosen)] for name, own in views.items()}


def spread(total: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indices below `total`, from 0."""
    return [round(index) for index in np.linspace(0, total - 1, min(total, most))]


def _cleaned(view: View) -> View:
    """With 0 for every depth that is no measurement."""
    return View(view.color, np.where((view.depth > 0) & (view.depth < np.inf), view.depth, 0).astype(np.float32))


def _fault(view: View) -> str:
    color = cv2.resize(view.color, (64, 48), interpolation=cv2.INTER_AREA)
    blank = color.std((0, 1)).max() < _FLAT or (color >= _DARK).mean() < 0.01
    step = max(1, len(view.depth) // 120)
    depth, beside, below = view.depth[:-1:step, :-1:step], view.depth[:-1:step, 1::step], view.depth[1::step, :-1:step]
    measured = depth[np.maximum(abs(depth - beside), abs(depth - below)) < 0.05 * depth]  # specks are no surface
    if len(measured) <= _LEAST_DEPTH * depth.size:
        if blank:
            return "the lens seems covered: the colour image is blank and there is no depth; uncover it"
        return "its depth is all zero, or nearly; check that depth is on, the lens not covered and the scene in range"
    if (measured < _TOUCHING).mean() > 0.9:
        return f"the lens seems covered: all that it sees is within {_TOUCHING} m; uncover it"
    if (measured > _REMOTE).mean() > 0.9:
        return f"all that it sees is over {_REMOTE} m away; check the unit of its depth"
    if blank:
        return "the colour lens seems covered: its image is blank; uncover it, or switch on the light"
    return ""
