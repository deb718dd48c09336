"""Ask the sources of hypotheses, the cheapest first, until every camera is clearly placed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import torch
from torch import Tensor

from ..geometry import Camera, rigid
from .assemble import Assembly, assemble
from .chart import Detail
from .hypotheses import Hypotheses, Pair, Proposal
from .joins import Doubt, Group
from .keypoints import find_keypoints, keypoint_hypotheses
from .levelled import levelled_hypotheses
from .planes import floor_candidates
from .point_pairs import pair_hypotheses, pair_table
from .survey import Survey, draw_survey
from .views import Views

Pairs = Sequence[Pair]

_STRICT = Detail(leniency=0.53)  # good sensors can tell a person's front from their side in a round room
_OTHER_FLOORS = 3  # planes of a view that are tried when its likeliest floor leads nowhere


def search(
    cameras: dict[str, Camera],
    views: Views,
    hints: Sequence[dict[str, Camera]],
    held: dict[str, Camera],
    device: torch.device,
    progress: Callable[[str, float], None],
) -> tuple[dict[str, Tensor], dict[str, Doubt]]:
    """Rough poses in one frame, that of the `held` cameras if there are any, and why each other camera has none.

    Each hint is some cameras with poses in a frame of its own.
    """
    names, survey = list(views), draw_survey(cameras, views, Detail(), device)
    hypotheses, floors = Hypotheses(survey), [floor_candidates(chart) for chart in survey.charts]
    fixed, hinted = _group(held, names, device), [_group(hint, names, device) for hint in hints]
    pairs = [pair for pair in combinations(range(len(names)), 2) if not set(pair) <= set(fixed)]

    progress("matching floor plans", 0.15)
    hypotheses.consider([*_from_hints(hinted, pairs), *_from_floors(survey, floors, pairs, 1)])
    assembly = assemble(hypotheses, fixed)
    if unsettled := [pair for pair in pairs if not set(pair) <= assembly.settled]:
        progress("matching shapes and textures", 0.35)
        hypotheses.consider([*_from_shapes(survey, unsettled), *_from_textures(survey, cameras, views, unsettled)])
        assembly = assemble(hypotheses, fixed)
    if lost := {camera for camera, doubt in assembly.doubts.items() if doubt is not Doubt.AMBIGUOUS}:
        progress("trying other planes as the floor", 0.55)
        hypotheses.consider(_from_floors(survey, floors, [pair for pair in pairs if set(pair) & lost], _OTHER_FLOORS))
        assembly = assemble(hypotheses, fixed)
    if Doubt.AMBIGUOUS in assembly.doubts.values() and len(names) > 2:
        progress("looking closer at ambiguous placements", 0.65)
        strict = Hypotheses(draw_survey(cameras, views, _STRICT, device))
        strict.consider((a, b, hypotheses.between(a, b)[0]) for a, b in pairs)
        assembly = _better(assembly, assemble(strict, fixed))
    poses = {names[index]: assembly.placed[index] for index in sorted(assembly.placed)}
    return poses, {names[index]: doubt for index, doubt in assembly.doubts.items()}


def _better(lenient: Assembly, strict: Assembly) -> Assembly:
    """The strict assembly if it settles every ambiguity round a ring of cameras, none looking the same way.

    Such cameras share their sensors' errors, so strictness alone would favour them over cameras that face each other.
    """
    axes = torch.stack([pose[:3, 2] for pose in strict.placed.values()])
    side_by_side = (axes @ axes.T).triu(1).max() > 0.9
    in_play = set(lenient.placed) | {camera for camera, doubt in lenient.doubts.items() if doubt is Doubt.AMBIGUOUS}
    return strict if in_play <= set(strict.placed) and not side_by_side else lenient


def _group(placed: dict[str, Camera], names: Sequence[str], device: torch.device) -> Group:
    poses = {index: placed[name].room_from_camera for index, name in enumerate(names) if name in placed}
    return {index: torch.tensor(pose, dtype=torch.float32, device=device) for index, pose in poses.items()}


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


def _from_textures(survey: Survey, cameras: dict[str, Camera], views: Views, pairs: Pairs) -> Iterator[Proposal]:
    present = [sum(view is not None for view in instant) for instant in zip(*views.values(), strict=True)]
    fullest = sorted(range(len(present)), key=lambda t: -present[t])
    keypoints = [
        next(find_keypoints(survey, index, cameras[name], view, t) for t in fullest if (view := own[t]))
        for index, (name, own) in enumerate(views.items())
    ]
    return ((a, b, keypoint_hypotheses(keypoints[a], keypoints[b])) for a, b in pairs)
