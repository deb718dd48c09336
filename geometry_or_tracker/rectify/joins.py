"""Where one rigid group of cameras belongs relative to another, and whether that is beyond doubt."""

from dataclasses import dataclass
from enum import Enum
from itertools import product

import torch
from torch import Tensor

from ..geometry import rigid
from .hypotheses import DISTINCT, Hypotheses, distinct, separation
from .slides import settle, with_slides
from .survey import Survey
from .verify import Evidence, Trials, best_of, judge, polish

Group = dict[int, Tensor]  # group_from_camera [4, 4] by camera

_CANDIDATES, _FINALISTS = 20, 7
_LEAST_SUPPORT, _AMPLE_SUPPORT = 0.1, 0.45  # confirmed samples, in shares of one camera's
_LEAST_PATTERN = 0.2
_MOST_CONFLICT = 2.2
_SCANT = 1.8  # more margin is asked as support falls to nothing: any room has a corner or a gown that fits
_UNCHECKED = 0.3  # more margin is asked of two cameras, as no third checks them
_ALONE = -2.9  # merit below which a placement must have been found from two pairs of cameras independently
_MARGIN, _SLIDING_MARGIN = 0.7, 0.35  # of merit over another placement, and over the same one slid along a surface


class Doubt(Enum):
    """Why a placement is not accepted, as told to the user."""

    NO_OVERLAP = (
        "no overlap with the other cameras was found, so it may be in another room; "
        "aim it at something that they see too, or walk through the room"
    )
    THIN = (
        "it has too little overlap with the other cameras to be sure of its place, and may be in another room; "
        "aim it at more of what they see, or walk through the room"
    )
    CONTRADICTED = (
        "even at its best place the other cameras contradict it, so it may be in another room; "
        "check that, its intrinsics, and that its depth is registered to colour and synchronized"
    )
    AMBIGUOUS = (
        "ambiguous: two placements explain its view about equally well; "
        "walk through the room, or put a distinctive object where several cameras see it"
    )


@dataclass(frozen=True, eq=False)
class Join:
    """The best placement of the moving group, in the fixed group's frame."""

    moved: Group
    merit: float = -torch.inf
    margin: float = -torch.inf  # over the strongest rival, less the margin that is needed
    support: float = 0.0
    conflict: float = torch.inf
    doubt: Doubt | None = Doubt.NO_OVERLAP
    stayed: bool = False  # it is the placement that the group already had


def join(hypotheses: Hypotheses, fixed: Group, moving: Group, in_place: bool = False) -> Join:
    """Weigh every placement that some pair of cameras suggests against all pairs across the two groups.

    With `in_place` the groups already share a frame, and that placement competes too.
    """
    survey, cameras = hypotheses.survey, list(moving)
    candidates = _candidates(hypotheses, fixed, moving, in_place)
    if not len(candidates):
        return Join(moving)
    count = max(96, int(320 / (len(fixed) * len(moving)) ** 0.5))
    trials, evidence = _finalists(survey, candidates, cameras, count)
    best = int(evidence.merit.argmax())
    merit, support, conflict = (float(x[best]) for x in (evidence.merit, evidence.confirmed, evidence.conflict))
    if support < _LEAST_SUPPORT or conflict > _MOST_CONFLICT or evidence.pattern[best] < _LEAST_PATTERN:
        return Join(moving)

    settled, sharpness = settle(survey, trials[best : best + 1], 4 * count)
    poses = torch.cat([trials.room_from_camera, settled.room_from_camera])[:, cameras]
    apart = separation(torch.cat([poses, torch.stack(list(moving.values()))[None]]), survey, cameras)
    rivals = apart[best, :-2].minimum(apart[-2, :-2])
    margin = min(_margin(trials, evidence, best, rivals), sharpness - _SLIDING_MARGIN)
    margin -= _SCANT * max(0, 1 - support / _AMPLE_SUPPORT)
    margin -= _UNCHECKED * (len(fixed) + len(moving) == 2)
    moved = dict(zip(cameras, poses[-1], strict=True))
    thin = (margin < 0 and support < _AMPLE_SUPPORT) or (merit < _ALONE and _backers(hypotheses, fixed, moved) < 2)
    doubt = Doubt.THIN if thin else Doubt.AMBIGUOUS if margin < 0 else None
    return Join(moved, merit, margin, support, conflict, doubt, in_place and bool(apart[-1, -2] < DISTINCT / 2))


def _finalists(survey: Survey, trials: Trials, cameras: list[int], count: int) -> tuple[Trials, Evidence]:
    """The best few distinct trials and some slides of the very best, each at its best."""
    if trials.fixed[0].sum() * len(cameras) > 1:  # a lone pair's hypotheses are polished already
        trials = polish(survey, trials, count, (0.04, 0.025, 0.015))
    trials = trials[judge(survey, trials, 2 * count).merit.argsort(descending=True)]
    trials = trials[distinct(trials.room_from_camera[:, cameras], survey, cameras)][:_FINALISTS]
    trials = with_slides(survey, trials, 2 * count)
    return best_of(survey, [trials, polish(survey, trials, count, (0.03, 0.02, 0.015), texture=True)], 4 * count)


def _backers(hypotheses: Hypotheses, fixed: Group, moved: Group) -> int:
    """How many pairs of cameras had this placement among their own best few."""
    count = 0
    for (a, fixed_from_a), (b, fixed_from_b) in product(fixed.items(), moved.items()):
        poses = torch.cat([fixed_from_b[None], fixed_from_a @ hypotheses.between(a, b)[0][:3]])
        count += bool((separation(poses[:, None], hypotheses.survey, [b])[0, 1:] < 1.5 * DISTINCT).any())
    return count


def _candidates(hypotheses: Hypotheses, fixed: Group, moving: Group, in_place: bool) -> Trials:
    """The distinct placements that have the most backing from pairs of cameras."""
    survey = hypotheses.survey
    identity = torch.eye(4, device=survey.device)
    motions, backings = [identity[None][:in_place]], [identity.new_full((int(in_place),), 1e3)]
    for a, fixed_from_a in fixed.items():
        for b, moving_from_b in moving.items():
            a_from_b, merits = hypotheses.between(a, b)
            motions.append(fixed_from_a @ a_from_b @ rigid.invert(moving_from_b))
            backings.append((merits.clamp_min(-30) / 2).exp())
    poses = torch.stack([(fixed | moving).get(camera, identity) for camera in range(len(survey))])
    sides = torch.tensor([[c in side for c in range(len(survey))] for side in (fixed, moving)], device=survey.device)
    backing, order = torch.cat(backings).sort(descending=True)
    motion, backing = torch.cat(motions)[order[:150]], backing[:150]
    trials = Trials(poses.expand(len(motion), -1, -1, -1), *sides[:, None].expand(-1, len(motion), -1)).moved(motion)
    if not len(trials):
        return trials
    same = separation(trials.room_from_camera[:, list(moving)], survey, list(moving)) < DISTINCT
    first = (~same.tril(-1).any(1)).nonzero()[:, 0]
    return trials[first[(same.float() @ backing)[first].argsort(descending=True)[:_CANDIDATES]]]


def _margin(trials: Trials, evidence: Evidence, best: int, apart: Tensor) -> float:
    """How far the best trial is ahead of all others, beyond what is needed; below 0 it is in doubt.

    In a symmetric scene the wrong placement can share more with the others than the right one, by putting cameras
    side by side that really face each other. So a substantial rival is beaten only by being contradicted.
    """
    rotation = trials.room_from_camera[:, int(trials.moving[0].nonzero()[0]), :3, :3]
    turned = rigid.rotation_angle(rotation @ rotation[best].T) > 0.35
    lead = evidence.merit[best] - evidence.merit - torch.where(turned | (apart > 1), _MARGIN, _SLIDING_MARGIN)

    axes = trials.room_from_camera[:, :, :3, 2]
    alike = (axes[:, trials.fixed[0]] @ axes[:, trials.moving[0]].mT).amax((1, 2))
    allowance = (0.12 + 0.5 * (alike[best] - alike)).clamp(0.05, 0.7) + 0.3 * evidence.conflict[best]
    substantial = evidence.confirmed > (0.2 * evidence.confirmed[best]).clamp_min(_LEAST_SUPPORT)
    substantial &= turned & (evidence.pattern > 0.12 * evidence.pattern[best])
    contradicted = evidence.conflict - evidence.conflict[best] - allowance
    lead = torch.where(substantial, lead.minimum(contradicted), lead)

    floating = evidence.floating / (evidence.confirmed + 1e-4)
    cleaner = (evidence.confirmed > 0.5 * evidence.confirmed[best]) & (floating < floating[best] / 2 - 0.008)
    lead = torch.where(cleaner & (evidence.conflict < evidence.conflict[best]), lead.clamp_max(-0.01), lead)
    return float(torch.where(apart > DISTINCT, lead, torch.inf).min())
