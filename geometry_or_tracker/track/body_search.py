"""Where one body may have gone: a turn about the vertical and a shift, from votes and then ICP on its nodes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

from ..geometry import rigid
from .nodes import Nodes
from .settle import MAX_TARGETS, settle, signatures
from .surfaces import Surfaces
from .table import Table, where

TOP_SPEED, TOP_SPIN = 1.8, 2.5  # m/s and rad/s of someone in a hurry
TOO_LONG = 3.5  # seconds after which anyone could be anywhere, so only the old place is tried
YAW_STEP = 0.4  # radians between the turns that are tried
VOTE_CELL, PEAKS = 0.08, 4  # metres; places tried beside the old one
# What a score loses, as a share of the body: for each m/s of surprise, and each (rad/s)^2 of turning.
SHIFT_COST, TURN_COST = 0.25, 0.03


@dataclass(eq=False)
class Surfels(Table):
    """Points with what they look like."""

    position: Tensor  # [S, 3]
    normal: Tensor  # [S, 3]
    tint: Tensor  # [S, 2]
    stale: Tensor  # [S] the previous cloud had it too, so nothing has just arrived there


@dataclass(frozen=True, eq=False)
class Option:
    """One place for a body."""

    score: float  # at most 1
    moved_from_old: Tensor  # [4, 4]
    claim: Tensor  # the surfels that it would explain


class BodySearch:
    """`body` is a sample of one body's nodes, last placed `seconds` before `surfaces`."""

    def __init__(self, body: Nodes, surfaces: Surfaces, seconds: float) -> None:
        self._body, self._surfaces, self._seconds, self._up = body, surfaces, seconds, surfaces.views.up
        self._centre = body.position.mean(0)
        self._offset, self._normal = body.position - self._centre, body.normal_room()
        self._signatures = signatures(self._offset, self._normal, body.tint)
        self._reach = TOP_SPEED * min(seconds, 2) + 0.1 if seconds < TOO_LONG else 0.2
        self._level = torch.linalg.svd(self._up[None]).Vh[1:]  # [2, 3] horizontal axes
        limit = min(math.pi, TOP_SPIN * seconds)
        self._yaws = torch.linspace(-limit, limit, 2 * math.ceil(limit / YAW_STEP) + 1, device=surfaces.device)

    def options(self, scene: Surfels) -> list[Option]:
        """The best turn at the old place, and at each of the likeliest new ones."""
        radius = float(self._flat(self._offset).abs().max()) + 0.2
        heights, relative = self._offset @ self._up, scene.position - self._centre
        rise = relative @ self._up
        reachable = self._flat(relative).abs() < self._reach + radius
        rows = where(reachable & (rise > heights.min() - 0.1) & (rise < heights.max() + 0.1))
        rows = rows[torch.cdist(scene.tint[rows], self._body.tint).amin(1) < 0.08]
        options = []
        for shift in (torch.zeros_like(self._centre), *self._vote(scene.take(rows[~scene.stale[rows]]))):
            local = rows[self._flat(relative[rows] - shift).abs() < radius]
            if len(local) >= 4:
                options.append(self._best(scene, local[:: 1 + len(local) // MAX_TARGETS], self._centre + shift))
        return [option for option in options if len(option.claim)]

    def _flat(self, vectors: Tensor) -> Tensor:
        """Seen from above, as complex numbers."""
        return torch.view_as_complex(vectors @ self._level.T)

    def _vote(self, scene: Surfels) -> Tensor:
        """Likely shifts [K, 3]. A node and a surfel alike in height, slope and colour fix a turn, and so a shift."""
        relative, up = scene.position - self._centre, self._up[:, None]
        own = torch.cat([self._offset @ up, 0.2 * self._normal @ up, self._body.tint], 1)
        other = torch.cat([relative @ up, 0.2 * scene.normal @ up, scene.tint], 1)
        node, surfel = (torch.cdist(own, other) < 0.08).nonzero().T
        turn = (self._flat(scene.normal)[surfel] * self._flat(self._normal)[node].conj()).sgn()
        shift = self._flat(relative)[surfel] - turn * self._flat(self._offset)[node]
        half = math.ceil(self._reach / VOTE_CELL)
        side = 2 * half + 1
        x, y = ((torch.view_as_real(shift[shift.abs() < self._reach]) / VOTE_CELL).round().long() + half).T
        votes, tent = (x * side + y).bincount(minlength=side**2).float(), relative.new_tensor([1.0, 2.0, 1.0])
        votes = conv2d(votes.view(1, side, side), tent.outer(tent)[None, None], padding=1)
        count, peak = (votes * (votes == max_pool2d(votes, 7, 1, 3))).flatten().topk(PEAKS)
        shifts = (torch.stack([peak // side, peak % side], 1) - half) * VOTE_CELL @ self._level
        return shifts[(count > 0.15 * count[0]) & (shifts.norm(dim=1) > 0.1)]

    def _best(self, scene: Surfels, local: Tensor, start: Tensor) -> Option:
        """Try every turn roughly with a third of the nodes, and the best few properly."""
        target = scene.take(local)
        own, other, yaws = self._signatures, signatures(target.position, target.normal, target.tint), self._yaws
        tries = settle(own[:, ::3], other, self._up, yaws, start.expand(len(yaws), 3), (0.15, 0.1))
        promise = (1 / (1 + (tries.distance / 0.08) ** 2)).mean(1) - self._turn_cost(tries.yaw)
        few = promise.topk(min(4, len(yaws))).indices
        tries = settle(own, other, self._up, tries.yaw[few], tries.place[few], (0.1, 0.07, 0.05, 0.05))
        turn = rigid.rotation_from_vector(tries.yaw[:, None] * self._up)
        moved_from_old = rigid.compose(turn, tries.place - turn @ self._centre)
        points = rigid.transform(moved_from_old, self._body.position)
        onto_old_things = target.stale[tries.match] & ((points - self._body.position).norm(dim=-1) > 0.2)
        found = torch.where(onto_old_things, 0.3, 1) / (1 + (tries.distance / 0.06) ** 4)
        score = (found + (1 - found) * self._excuse(points)).mean(1)
        score -= self._shift_cost(tries.place - self._centre) + self._turn_cost(tries.yaw)
        best = int(score.argmax())
        return Option(float(score[best]), moved_from_old[best], local[tries.match[best][found[best] > 0.3]])

    def _excuse(self, points: Tensor) -> Tensor:
        """[H, S] what a node that matches nothing scores: a little if it is hidden, less than nothing in thin air."""
        sight = self._surfaces.sight(points.flatten(0, 1))
        free, shown = ((sight.measured & (sight.gap > limit)).any(1) for limit in (0.1, -0.1))
        return torch.where(free, -0.7, 0.3 * ~shown).view(points.shape[:2])

    def _shift_cost(self, shift: Tensor) -> Tensor:
        """Going on as before is cheapest, and stopping is the next."""
        expected = self._flat(self._body.velocity.median(0).values) * self._seconds
        shift = self._flat(shift)
        surprise = torch.minimum((shift - expected).abs(), shift.abs() + 0.3 * expected.abs())
        return SHIFT_COST * surprise / max(self._seconds, 0.5)

    def _turn_cost(self, yaw: Tensor) -> Tensor:
        return TURN_COST * (yaw / max(self._seconds, 0.5)) ** 2
