"""The moving surfaces of the room, as nodes that follow them."""

import torch
from torch import Tensor

from ..lift.cloud import COLOUR
from .bodies import BodyIds, find_bodies
from .foreground import Foreground
from .graph import Graph, Springs
from .health import accept
from .leap import leap
from .memory import Memory
from .nearby import nearest, spread_out
from .nodes import Nodes
from .planar import dot
from .refine import refine
from .surfaces import Surfaces
from .table import where

CARRIER_SPACING, SUPPORT_SPACING = 0.04, 0.12  # metres
SUPPORT_REACH = 0.6  # metres from a track
SURROUND, SURROUND_STRIDE = 0.25, 5  # metres round a new carrier, and pixels between the points tried there
LIKE = (0.25, 0.04, 0.04)  # by how much brightness and tint may differ there
CANDIDATES = 3000  # moving points that are considered for support at once
SUPPORT_PERIOD, GROUPING_PERIOD = 0.1, 0.3  # seconds
LEAP_AFTER = 0.21  # seconds between clouds from which whole bodies are searched for
CONTRADICTED, ADRIFT, HIDDEN, IDLE = 0.4, 2.0, 3.0, 12.0  # seconds of each that end a support node
LATCH_WITHIN = 0.6  # seconds adrift after which a node may be found by its keyframes, but takes up no new surface


class Model:
    """Carriers are nodes that tracks ride on. The others only lend support, and come and go."""

    def __init__(self, surfaces: Surfaces, bodies: BodyIds, max_support: int) -> None:
        self.surfaces, self._bodies, self._max_support, self._carriers = surfaces, bodies, max_support, 0
        none = torch.zeros(0, 3, device=surfaces.device)
        self.nodes = Nodes.at(none, none, none[:, :2])
        self._memory, self._foreground = Memory(surfaces, self.nodes), Foreground(surfaces)
        self._moving = none  # [M, 3] points at which the images last showed motion
        self._steps, self._since_grouping, self._since_support = 0, torch.inf, torch.inf
        self._random = torch.Generator().manual_seed(0)

    def prepare(self, following: Surfaces, tracks: Tensor | None) -> None:
        """Take from the present cloud what the step to the `following` one needs.

        Support grows on what is about to move: near `tracks` [N, 3], or with None everywhere.
        """
        same_views, seconds = following.views is self.surfaces.views, self._seconds_to(following)
        self._since_support += seconds
        if seconds <= LEAP_AFTER:  # a leap needs whole bodies, and is misled by what they touch
            self._surround(self.nodes.position[self.nodes.age == 0])
        if same_views:
            self._moving = self._sample(self._foreground.step(self.surfaces, following, seconds))
            if self._since_support > SUPPORT_PERIOD:
                self._support(self._moving, tracks)
                self._since_support = 0.0
        self._memory.look(self.surfaces, self.nodes, self.nodes.adrift < LATCH_WITHIN, self._steps)
        if not same_views:
            self._foreground = Foreground(following)
            self._memory.renumber_views(self.surfaces.views.places_in(following.views))

    def advance(self, surfaces: Surfaces) -> None:
        """Follow the nodes onto the cloud that was prepared for."""
        nodes, previous, seconds = self.nodes, self.surfaces, self._seconds_to(surfaces)
        self.surfaces, self._steps = surfaces, self._steps + 1
        self._since_grouping += seconds
        if not len(nodes):
            return
        graph, up = Graph(nodes), surfaces.views.up
        if self._since_grouping > GROUPING_PERIOD or seconds > LEAP_AFTER:
            self._bodies.assign(nodes, find_bodies(nodes, graph, up), up)
            self._since_grouping = 0.0
        if seconds > LEAP_AFTER:
            (guess, group), wide = leap(nodes, surfaces, previous, seconds), False
            self._bodies.assign(nodes, group, up)
        else:
            guess, wide = nodes.coast(seconds), bool(nodes.settled.float().mean() < 0.8)
        fit = refine(nodes, self._memory, Springs(graph, nodes, seconds), surfaces, guess, seconds, wide)
        accept(nodes, fit, graph.links, surfaces, self._moving, seconds)
        nodes.remember(self._steps)

    def retire(self, carriers: Tensor) -> Tensor:
        """Drop the support that is contradicted, long hidden or long idle. Gives the `carriers` their new indices."""
        nodes = self.nodes
        keep = (nodes.doubt < CONTRADICTED) & (nodes.unseen < HIDDEN) & (nodes.adrift < ADRIFT)
        crowded = len(nodes) - self._carriers > self._max_support / 2  # as noisy depth makes it
        useless = crowded & (nodes.age > 1) & (nodes.travelled() < 0.05)
        idle = where((useless | (nodes.resting > IDLE)).index_fill_(0, carriers, False))
        keep[idle] &= nearest(nodes.position[idle], nodes.position[carriers])[0] < 0.2
        new_index = keep.index_fill_(0, carriers, True).cumsum(0) - 1
        self._carriers = len(carriers.unique())
        if not keep.all():
            self.nodes = nodes.take(where(keep))
            self._memory.keep_nodes(keep, new_index)
        return new_index[carriers]

    def carriers(self, points: Tensor) -> Tensor:
        """The node that each of points [N, 3] can ride on, made if there is no sound one near."""
        alone = points[self._nearest_sound(points)[0] > 0.7 * CARRIER_SPACING]
        alone = alone[spread_out(alone, CARRIER_SPACING)]
        self._grow(alone)
        self._carriers += len(alone)
        return self._nearest_sound(points)[1]

    def _seconds_to(self, following: Surfaces) -> float:
        return (following.stamp_ns - self.surfaces.stamp_ns) / 1e9

    def _nearest_sound(self, points: Tensor) -> tuple[Tensor, Tensor]:
        nodes = self.nodes
        return nearest(points, nodes.position, (nodes.doubt + nodes.unseen + 0.02 * (nodes.age > 0)).square())

    def _surround(self, points: Tensor) -> None:
        """Support new carriers [N, 3] on the like-looking surface round them, whether or not that is seen to move."""
        if len(points):
            index = self.surfaces.window(self.surfaces.sight(points), 2, SURROUND_STRIDE)
            apart, look = self.surfaces.points(index) - points.T[..., None, None], self.surfaces.features(index, COLOUR)
            distance = dot(apart, apart).sqrt()
            closest, centre = distance.min(-1, keepdim=True)
            unlike = (look - look.gather(-1, centre.expand(3, -1, -1, -1))) / look.new_tensor(LIKE)[:, None, None, None]
            chosen = (closest < 0.05) & (distance < SURROUND) & (dot(unlike, unlike) < 1)
            self._support(self._sample(index[chosen]), None)

    def _sample(self, index: Tensor) -> Tensor:
        """At most CANDIDATES of these points of the cloud, [M, 3], in random order."""
        sample = torch.randperm(len(index), generator=self._random)[:CANDIDATES].to(index.device)
        return self.surfaces.points(index[sample]).T

    def _support(self, points: Tensor, tracks: Tensor | None) -> None:
        """Add nodes where points [M, 3] have none, and are near `tracks` if those are given."""
        points = points[nearest(points, self.nodes.position, self.nodes.doubt.square())[0] > 0.8 * SUPPORT_SPACING]
        if tracks is not None:
            points = points[nearest(points, tracks)[0] < SUPPORT_REACH]
        room = max(self._max_support + self._carriers - len(self.nodes), 0)
        self._grow(points[spread_out(points, SUPPORT_SPACING)[:room]])

    def _grow(self, points: Tensor) -> None:
        if len(points):
            new = Nodes.at(points, *self.surfaces.describe(points))
            new.inherit(self.nodes)
            self.nodes = self.nodes.join(new)
