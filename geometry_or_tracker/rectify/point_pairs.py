"""Hypotheses from shape alone, for views with no common floor: voting by point-pair features (Drost et al., 2010).

A moving point may only match one of the same instant, so a passer-by leaves a trail that is matched like any shape.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import rigid
from .chart import COLOR, MOVING, NORMAL, POINT
from .planes import level_with
from .survey import Survey

_POINTS, _REFERENCES = 700, 160
_LENGTHS, _ANGLES, _TURNS = 14, 12, 24  # bins
_BUCKET = 12  # matches tried for one pair; a pair with more look-alikes says little
_BEST = 40


@dataclass(frozen=True, eq=False)
class PairTable:
    """A camera's oriented points and their pairs, sorted by feature."""

    local_from_camera: Tensor  # [N, 4, 4]: each point at the origin, its normal along z
    color: Tensor  # [N, 3]
    key: Tensor  # [M]
    first: Tensor  # [M]
    second: Tensor  # [M]
    turn: Tensor  # [M] radians: the second point's bearing round the first one's normal


def pair_table(survey: Survey, camera: int) -> PairTable:
    """Describe all pairs that are near enough to be seen together by another camera too."""
    rows, reach = survey.samples[camera, :, :_POINTS].T, 1.3 * survey.radius.median()
    points, normals = rows[:, POINT], rows[:, NORMAL]
    local_from_camera = level_with(F.pad(normals, (0, 1)))
    local_from_camera[:, :3, 3] = -(local_from_camera[:, :3, :3] @ points[..., None])[..., 0]
    length = torch.cdist(points, points)
    first, second = ((length > reach / _LENGTHS) & (length < reach)).nonzero().T
    local, length = rigid.transform(local_from_camera, points), length[first, second]
    x, y, z = local[first, second].T
    key = (length / reach * _LENGTHS).long()
    for cosine in (z / length, local[second, first, 2] / length, (normals @ normals.T)[first, second]):
        key = key * (_ANGLES + 1) + (cosine.clamp(-1, 1).acos() * (_ANGLES / torch.pi)).round().long()
    when, instants = ((survey.instants[camera, :_POINTS] + 1) * rows[:, MOVING]).long(), len(survey.charts[0].maps) + 1
    key = (key * instants + when[first]) * instants + when[second]
    key, order = key.sort(stable=True)
    color = (rows[:, COLOR] - rows[:, COLOR].mean(0)) / rows.new_tensor([0.6, 0.2, 0.25])
    return PairTable(local_from_camera, color, key, first[order], second[order], torch.atan2(y, x)[order])


def pair_hypotheses(a: PairTable, b: PairTable) -> Tensor:
    """a_from_b [K, 4, 4]: for reference points of b, the point of a and the turn that most pairs vote for."""
    asked = (b.first < _REFERENCES).nonzero()[:, 0]
    keys, which = b.key[asked].unique_consecutive(return_inverse=True)
    start = torch.searchsorted(a.key, keys)[which]
    found = torch.searchsorted(a.key, keys, right=True)[which] - start
    tried = found.clamp_max(_BUCKET)
    query = torch.repeat_interleave(tried)
    rank = torch.arange(len(query), device=query.device) - (tried.cumsum(0) - tried)[query]
    entry = start[query] + (rank * (found / tried.clamp_min(1))[query]).long()

    alike = 0.1 + (-torch.cdist(b.color, a.color).square() / 2).exp().flatten()
    firsts = (b.first[asked] * len(a.color))[query] + a.first[entry]
    weight = alike[(b.second[asked] * len(a.color))[query] + a.second[entry]]
    turn = ((a.turn[entry] - b.turn[asked][query]) * (_TURNS / 2 / torch.pi)).floor_().remainder_(_TURNS).long()
    votes = weight.new_zeros(_TURNS, _REFERENCES, len(a.color))
    for bin_ in (turn, (turn + 1) % _TURNS):  # each vote goes to the two nearest turns
        votes.view(-1).index_add_(0, bin_ * votes[0].numel() + firsts, weight)
    most, partner = (votes.amax(0) * alike.view(len(b.color), -1)[:_REFERENCES].sqrt()).max(1)
    best = most.topk(_BEST).indices
    angle = votes[:, best, partner[best]].argmax(0) * (2 * torch.pi / _TURNS)
    rotation = rigid.rotation_from_vector(F.pad(angle[:, None], (2, 0)))
    spin = rigid.compose(rotation, torch.zeros_like(rotation[:, 0]))
    return rigid.invert(a.local_from_camera[partner[best]]) @ spin @ b.local_from_camera[best]
