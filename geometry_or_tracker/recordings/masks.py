"""Labelled queries from masks."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, InputError, Rig, View
from ..geometry.errors import refuse_unknown
from ..geometry.frames import Mask
from ..track.results import Pixel, Query
from .labels import MM_OR_LABELS, label_of
from .recording import Counted, Recording, uncounted

PER_CLASS = 32
MAX_CLASSES = 256  # in one mask
_WIDTH = 512  # pixels across, at most, among which queries are chosen
_MARGIN = 4  # of those pixels, that queries keep from a class's outline where it is thick enough
_log = logging.getLogger(__name__)


def queries_from_mask(
    mask: Mask,
    name: str,
    camera: Camera,
    labels: Mapping[int, str] = MM_OR_LABELS,
    per_class: int = PER_CLASS,
    frame: int | None = None,
    depth: NDArray[np.float32] | None = None,
    only: Collection[str] = (),
) -> list[Query]:
    """Up to `per_class` pixels of the camera `name`, spread over each class and labelled with it.

    They keep off outlines, where a mask and depth disagree, and with `depth` [h, w] to what it measures.
    """
    camera.check_mask(name, mask)
    wanted, step = check_classes(only, labels), -(-mask.shape[1] // _WIDTH)
    rows, columns = (np.arange(step // 2, side, step) for side in mask.shape)
    v, u = (rows + 0.5) / mask.shape[0], (columns + 0.5) / mask.shape[1]  # shares of the image
    classes = mask[np.ix_(rows, columns)]
    measured = True if depth is None else depth[np.ix_(np.intp(v * len(depth)), np.intp(u * depth.shape[1]))] > 0
    numbers = np.unique(classes[classes > 0]).tolist()
    if len(numbers) > MAX_CLASSES:
        raise InputError(f"{name}: the mask has {len(numbers)} classes, and at most {MAX_CLASSES} are supported")
    return [
        Query(Pixel(name, float(u[column] * camera.width - 0.5), float(v[row] * camera.height - 0.5)), frame, label)
        for number in numbers
        if (label := label_of(number, labels)) in wanted or not wanted
        for row, column in _spread(_interior(classes == number, measured), per_class)
    ]


def queries_from_masks(
    recording: Recording,
    rig: Rig,
    per_class: int = PER_CLASS,
    only: Collection[str] = (),
    progress: Counted = uncounted,
) -> list[Query]:
    """Queries on each class, in the first of a recording's frames whose masks show it to a placed camera."""
    frames = [frame for frame, names in recording.masked.items() if rig.placed.keys() & names]
    if not frames:
        raise InputError(f"{recording.path} has no masks" + " of a placed camera" * bool(recording.masked))
    wanted, queries = check_classes(only, recording.labels), list[Query]()
    with closing(recording.frames(frames, width=1, masks=True)) as sets:
        for frame, shown in zip(frames, progress(sets, "searching the masks", len(frames)), strict=True):
            seeded = {query.label for query in queries}
            if wanted and wanted <= seeded:
                break
            views = {name: view for name, view in shown.views.items() if name in rig.placed}
            for label in sorted(_labels_in(views.values(), recording.labels) - seeded):
                if label in wanted or not wanted:
                    queries += _of_class(label, views, rig, recording.labels, per_class, frame)
    if not queries:
        raise InputError(f"no mask of {recording.path} shows {' or '.join(sorted(wanted)) or 'a class'} with depth")
    for label in sorted(wanted - {query.label for query in queries}):
        _log.warning(f"no mask shows {label} with depth")
    return queries


def _labels_in(views: Iterable[View], labels: Mapping[int, str]) -> set[str]:
    present = (np.unique(view.mask[::2, ::2]).tolist() for view in views if view.mask is not None)
    return {label_of(number, labels) for numbers in present for number in numbers if number > 0}


def _of_class(
    label: str, views: Mapping[str, View], rig: Rig, labels: Mapping[int, str], count: int, frame: int
) -> list[Query]:
    """The cameras take turns, so that the queries lie all round it."""
    each = [
        queries_from_mask(view.mask, name, rig.cameras[name], labels, count, frame, view.depth, [label])
        for name, view in views.items()
        if view.mask is not None
    ]
    return [own[turn] for turn in range(max(map(len, each))) for own in each if turn < len(own)][:count]


def class_numbers(names: Iterable[str], labels: Mapping[int, str]) -> dict[str, int]:
    """For those names that mean a class: its label in any letter case and punctuation, or its number."""
    by_plain, found = {_plain(label): number for number, label in labels.items()}, {}
    for name in set(names):
        if _plain(name) in by_plain:
            found[name] = by_plain[_plain(name)]
        elif number := re.fullmatch(r"(?:class )?(\d{1,9})", _plain(name)):
            found[name] = int(number[1])
    return found


def check_classes(names: Collection[str], labels: Mapping[int, str]) -> set[str]:
    """The labels that people mean by these names. One that means none is an error."""
    numbers = class_numbers(names, labels)
    for name in (name.strip() for name in names if name not in numbers):
        if not labels:
            raise InputError(f"the masks' classes have no names, so give a number instead of {name!r}")
        refuse_unknown([name], list(labels.values()), "class")
    return {label_of(number, labels) for number in numbers.values()}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _interior(region: NDArray[np.bool_], measured: NDArray[np.bool_] | bool) -> NDArray[np.intp]:
    """[n, 2] rows and columns, the innermost first."""
    inside = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] * measured
    kept = (inside > 0) & (inside >= min(_MARGIN, 0.6 * inside.max()))
    return np.argwhere(kept)[np.argsort(-inside[kept], kind="stable")]


def _spread(pixels: NDArray[np.intp], count: int) -> list[list[int]]:
    """Each next one is the furthest from those before it."""
    chosen, gap = [], np.full(len(pixels), np.inf)
    for _ in range(min(count, len(pixels))):
        chosen.append(pixel := pixels[gap.argmax()].tolist())
        gap = np.minimum(gap, np.square(pixels - pixel).sum(1))
    return chosen
