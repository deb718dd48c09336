"""Ask the sources of hypotheses, the cheapest first, until every camera is clearly placed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import torch
from torch import Tensor

from ..geometry import Camera, View, rigid
from .assemble import Assembly, assemble
from .hypotheses import Hypotheses, Proposal
from .joins import Doubt, Group
from .keypoints import find_keypoints, keypoint_hypotheses
from .levelled import levelled_hypotheses
from .planes import floor_candidates
from .point_pairs import pair_hypotheses, pair_table
from .survey import Survey

Pairs = Sequence[tuple[int, int]]

_OTHER_FLOORS = 3  # planes of a view that are tried when its likeliest floor leads nowhere


def search(
    survey: Survey,
    cameras: Sequence[Camera],
    views: Sequence[Sequence[View | None]],
    hints: Sequence[Group],
    held: Group,
    progress: Callable[[str, float], None],
) -> Assembly:
    """Place the survey's cameras, of which `views` [C][T] are the images. Each hint is some poses in one frame."""
    hypotheses, floors = Hypotheses(survey), [floor_candidates(chart) for chart in survey.charts]
    pairs = [pair for pair in combinations(range(len(survey)), 2) if not set(pair) <= set(held)]
    progress("matching floor plans", 0.15)
    hypotheses.consider([*_from_hints(hints, pairs), *_from_floors(survey, floors, pairs, 1)])
    assembly = assemble(hypotheses, held)
    if pairs := [pair for pair in pairs if not set(pair) <= assembly.settled]:
        progress("matching shapes and textures", 0.4)
        hypotheses.consider([*_from_shapes(survey, pairs), *_from_textures(survey, cameras, views, pairs)])
        assembly = assemble(hypotheses, held)
    lost = {camera for camera, doubt in assembly.doubts.items() if doubt is not Doubt.AMBIGUOUS}
    if pairs := [pair for pair in pairs if set(pair) & lost]:
        progress("trying other planes as the floor", 0.6)
        hypotheses.consider(_from_floors(survey, floors, pairs, _OTHER_FLOORS))
        assembly = assemble(hypotheses, held)
    return assembly


def _from_hints(hints: Sequence[Group], pairs: Pairs) -> Iterator[Proposal]:
    for poses in hints:
        yield from ((a, b, (rigid.invert(poses[a]) @ poses[b])[None]) for a, b in pairs if a in poses and b in poses)


def _from_floors(survey: Survey, candidates: Sequence[Tensor], pairs: Pairs, most: int) -> Iterator[Proposal]:
    """With each camera's likeliest floor if `most` is 1, otherwise with the other choices among its likeliest few."""
    choices = [(camera, rank) for camera, own in enumerate(candidates) for rank in range(min(most, len(own)))]
    wanted = [[(b, a) in pairs and (most > 1) == (i + j > 0) and i + j < most for b, j in choices] for a, i in choices]
    if any(map(any, wanted)):
        floors = [(camera, candidates[camera][rank]) for camera, rank in choices]
        yield from levelled_hypotheses(survey, floors, torch.tensor(wanted))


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
