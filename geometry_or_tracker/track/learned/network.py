"""Equation 7 of the paper: a small causal transformer over time and tracks, which refines in two iterations.

Tokens hold only lengths and angles, and a correction is a weighted sum of observed vectors. So it turns with the room.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, softplus

from ..roster import PAST, WIDTH
from .observation import DIRECTIONS, LOOK, STATE, Observation
from .retrieval import NEAREST, SCALES, SIGHT

HEADS = 2
POINT_WIDTH, SIGHT_WIDTH = 16, 48
PEERS = 8  # nearest tracks that a track attends to
UNIT = 0.02  # metres
LOOK_SCALE = (2.0, 3.0, 6.0, 20.0, 20.0)  # makes differences of texture and tint alike in size


class Estimate(NamedTuple):
    """Of tracks [...]."""

    token: Tensor  # [..., WIDTH]
    shift: Tensor  # [..., 3] metres from the geometric position


class Encoded(NamedTuple):
    """What does not depend on the estimate."""

    likeness: Tensor  # [..., SCALES * NEAREST, 8] whether each point is there, and how it correlates with the template
    views: Tensor  # [..., V, SIGHT_WIDTH]


class Answer(NamedTuple):
    """Of tracks [...]."""

    shift: Tensor  # [..., 3] metres
    odds: Tensor  # [...] log odds that some camera sees it
    view_odds: Tensor  # [..., V] and that each does


def _mlp(*widths: int) -> nn.Sequential:
    first, middle, last = widths
    return nn.Sequential(nn.Linear(first, middle), nn.ReLU(inplace=True), nn.Linear(middle, last))


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


class Iteration(nn.Module):
    """Correlate the track with the points round its estimate, update its token, and move it."""

    def __init__(self) -> None:
        super().__init__()
        self.point = _mlp(12, POINT_WIDTH, POINT_WIDTH)
        self.pooled = nn.Linear(SCALES * POINT_WIDTH, WIDTH)
        self.think = nn.Sequential(nn.LayerNorm(WIDTH), _mlp(WIDTH, 2 * WIDTH, WIDTH))
        self.query, self.gains = nn.Linear(WIDTH, SCALES * POINT_WIDTH), nn.Linear(WIDTH, 2 * SCALES + DIRECTIONS)
        nn.init.zeros_(self.gains.weight), nn.init.zeros_(self.gains.bias)

    def forward(self, seen: Observation, likeness: Tensor, estimate: Estimate) -> Estimate:
        """The next estimate."""
        points = seen.points.flatten(-3, -2)
        present, facing = likeness[..., :1], points[..., 3:6]
        offset = (points[..., :3] - estimate.shift[..., None, :]) * (present / UNIT)
        rise, length = _dot(offset, facing), _dot(offset, offset).add(1e-3).sqrt()
        shape = torch.cat([length, rise, offset @ seen.directions[..., 0:3:2, :].mT], -1)
        hidden = self.point(torch.cat([likeness, shape / (1 + shape.abs() / 2)], -1)).unflatten(-2, (SCALES, NEAREST))
        token = estimate.token + self.pooled(relu(hidden).mean(-2).flatten(-2))
        token = token + self.think(token)
        weights = _dot(hidden, self.query(token).unflatten(-1, (SCALES, 1, -1))).mul(0.25).softmax(-2)
        pulls = (weights * torch.cat([offset, rise * facing], -1).unflatten(-2, (SCALES, NEAREST))).sum(-2)
        vectors = torch.cat([pulls.flatten(-2).unflatten(-1, (-1, 3)), seen.directions], -2)
        return Estimate(token, estimate.shift + UNIT * (self.gains(token).tanh()[..., None] * vectors).sum(-2))


class Attention(nn.Module):
    """Over a few other estimates. Keys and values are the tokens themselves, so that those are all there is to keep."""

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.norm, self.query = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, HEADS * WIDTH)
        self.bias, self.out = nn.Linear(relations, HEADS), nn.Linear(HEADS * WIDTH, WIDTH + HEADS)
        self.gains = nn.Linear(WIDTH, HEADS)

    def forward(self, own: Estimate, others: Estimate, relation: Tensor, absent: Tensor) -> Estimate:
        """`others` are [..., K], with their `relation` [..., K, relations] to the track, unless `absent` [..., K]."""
        normed = self.norm(own.token)
        scores = others.token @ self.query(normed).unflatten(-1, (HEADS, WIDTH)).mT / WIDTH + self.bias(relation)
        weights = (scores - 1e4 * absent[..., None]).softmax(-2).mT
        change, more = self.out((weights @ others.token).flatten(-2)).split([WIDTH, HEADS], -1)
        gains = (self.gains(normed) + more).sigmoid()[..., None] / HEADS
        return Estimate(
            own.token + change, own.shift + (gains * (weights @ others.shift - own.shift[..., None, :])).sum(-2)
        )


class Visibility(nn.Module):
    """Judges each camera first, which gives training a label for every view, and then how they combine."""

    def __init__(self) -> None:
        super().__init__()
        self.context, self.view = nn.Linear(WIDTH, SIGHT_WIDTH), nn.Linear(SIGHT_WIDTH, SIGHT_WIDTH)
        self.each, self.any = nn.Linear(SIGHT_WIDTH, 1), _mlp(WIDTH + SIGHT_WIDTH + 1, SIGHT_WIDTH, 1)

    def forward(self, token: Tensor, views: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Log odds [...] and [..., V], for the views that are `present` [..., V, 1]."""
        hidden = relu(self.view(views) + self.context(token)[..., None, :]) * present
        each = self.each(hidden) - 30 * (1 - present)
        independent = (softplus(each).sum(-2).clamp_max(20).expm1() + 1e-4).log()
        odds = independent + self.any(torch.cat([token, hidden.amax(-2), independent / 4], -1))
        return odds[..., 0], each[..., 0]


class Network(nn.Module):
    """`first` needs one instant of one track, and what it gives is what later steps and other tracks attend to."""

    def __init__(self) -> None:
        super().__init__()
        self.sight = _mlp(SIGHT, SIGHT_WIDTH, SIGHT_WIDTH)
        self.embed = nn.Linear(2 * SIGHT_WIDTH + STATE + DIRECTIONS**2, WIDTH)
        self.iterations = nn.ModuleList([Iteration(), Iteration()])
        self.over_time, self.over_tracks = Attention(PAST + 1), Attention(3)
        self.visibility = Visibility()
        self.look_scale = nn.Parameter(torch.tensor(LOOK_SCALE))

    def encode(self, seen: Observation) -> Encoded:
        """What both iterations use."""
        points = seen.points.flatten(-3, -2)
        facing, unlike = points[..., 3:6], (points[..., LOOK] - seen.template[..., None, :5]).abs() * self.look_scale
        present = (_dot(facing, facing) > 0).float()
        likeness = torch.cat([present, facing @ seen.directions[..., :2, :].mT, present / (1 + unlike.square())], -1)
        return Encoded(likeness, relu(self.sight(seen.sight)) * seen.sight[..., :1])

    def first(self, seen: Observation, encoded: Encoded) -> Estimate:
        """The first iteration."""
        likeness, views = encoded
        angles = (seen.directions @ seen.directions.mT).flatten(-2)
        token = self.embed(torch.cat([views.amax(-2), views.sum(-2) / 3, seen.state, angles], -1))
        return self.iterations[0](seen, likeness, Estimate(token, torch.zeros_like(seen.position)))

    def second(
        self, seen: Observation, encoded: Encoded, own: Estimate, past: Tensor, steps: Tensor, peers: Tensor
    ) -> Answer:
        """Attention, then the second iteration.

        `past` [..., N, PAST + 1, WIDTH + 3] are `kept` estimates, the present one first, of which only the first
        `steps` + 1 exist. `peers` [..., N, K] are rows of the nearest tracks, counted through all the leading axes.
        """
        ages = torch.arange(PAST + 1, device=steps.device)
        earlier = Estimate(past[..., :WIDTH], past[..., WIDTH:] @ seen.rotation.mT)
        own = self.over_time(own, earlier, torch.eye(PAST + 1, device=steps.device), ages > steps[..., None])
        normal = seen.directions[..., 0, :]
        table = torch.cat([own.token, own.shift, seen.position, normal], -1).flatten(0, -2)
        token, shift, position, facing = nn.functional.embedding(peers, table).split([WIDTH, 3, 3, 3], -1)
        apart, normal = (position - seen.position[..., None, :]) / 0.1, normal[..., None, :]
        distance = _dot(apart, apart).sqrt().detach()
        relation = torch.cat([distance, _dot(apart, normal).abs(), _dot(facing, normal)], -1)
        own = self.over_tracks(own, Estimate(token, shift), relation, distance[..., 0] > 3)
        own = self.iterations[1](seen, encoded.likeness, own)
        return Answer(own.shift, *self.visibility(own.token, encoded.views, seen.sight[..., :1]))


def kept(seen: Observation, estimate: Estimate) -> Tensor:
    """[..., WIDTH + 3] an estimate with its shift in the node's frame, where it holds as the node turns."""
    return torch.cat([estimate.token, (estimate.shift[..., None, :] @ seen.rotation)[..., 0, :]], -1)
