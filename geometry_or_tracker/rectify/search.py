"""Ask the sources of hypotheses, the cheapest first, until every camera is clearly placed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import torch

from ..geometry import Camera, View, rigid
from .assemble import Assembly, assemble
from .hypotheses import Hypotheses, Proposal
from .joins import Group
from .keypoints import find_keypoints, keypoint_hypotheses
from .levelled import levelled_hypotheses
from .planes import floor_candidates
from .point_pairs import pair_hypotheses, pair_table
from .survey import Survey

Pairs = Sequence[tuple[int, int]]


def search(
    survey: Survey,
    cameras: Sequence[Camera],
    views: Sequence[Sequence[View | None]],
    hints: Sequence[Group],
    held: Group,
    progress: Callable[[str, float], None],
) -> Assembly:
    """Place the survey's cameras, of which `views` [C][T] are the images. Each hint is some poses in one frame."""
    hypotheses = Hypotheses(survey)
    pairs = [pair for pair in combinations(range(len(survey)), 2) if not set(pair) <= set(held)]
    progress("matching floor plans", 0.15)
    hypotheses.consider([*_from_hints(hints, pairs), *_from_floors(survey, pairs)])
    progress("assembling the rig", 0.35)
    assembly = assemble(hypotheses, held)
    pairs = [pair for pair in pairs if not set(pair) <= assembly.settled]
    if not pairs:
        return assembly
    progress("matching shapes and textures", 0.45)
    hypotheses.consider([*_from_shapes(survey, pairs), *_from_textures(survey, cameras, views, pairs)])
    progress("assembling the rig", 0.65)
    return assemble(hypotheses, held)


def _from_hints(hints: Sequence[Group], pairs: Pairs) -> Iterator[Proposal]:
    for poses in hints:
        yield from ((a, b, (rigid.invert(poses[a]) @ poses[b])[None]) for a, b in pairs if a in poses and b in poses)


def _from_floors(survey: Survey, pairs: Pairs) -> Iterator[Proposal]:
    floors = [(camera, level) for camera, chart in enumerate(survey.charts) for level in floor_candidates(chart)[:1]]
    if len(floors) > 1:
        wanted = torch.tensor([[(b, a) in pairs for b, _ in floors] for a, _ in floors])
        yield from levelled_hypotheses(survey, floors, wanted)


def _from_shapes(survey: Survey, pairs: Pairs) -> Iterator[Proposal]:
    tables = [pair_table(survey, camera) for camera in range(len(survey))]
    return ((a, b, pair_hypotheses(tables[a], tables[b])) for a, b in pairs)


def _from_textures(
    survey: Survey, cameras: Sequence[Camera], views: Sequence[Sequence[View | None]], pairs: Pairs
) -> Iterator[Proposal]:
    fullest = sorted(range(len(views[0])), key=lambda t: -sum(own[t] is not None for own in views))
    keypoints = [
        next(find_keypoints(survey, index, camera, view, t) for t in fullest if (view := own[t]) is not None)
        for index, (camera, own) in enumerate(zip(cameras, views, strict=True))
    ]
    return ((a, b, keypoint_hypotheses(keypoints[a], keypoints[b])) for a, b in pairs)
