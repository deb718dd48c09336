"""The moving surfaces of the room, as nodes that follow them."""

import torch
from torch import Tensor

from ..lift.cloud import COLOUR
from .bodies import BodyIds, find_bodies
from .fit import fit
from .floor import find_floor
from .foreground import Foreground
from .graph import Graph
from .health import accept
from .leap import leap
from .memory import Memory
from .nearby import nearest, spread_out
from .nodes import Nodes
from .surfaces import Surfaces
from .table import where

CARRIER_SPACING, SUPPORT_SPACING = 0.04, 0.12  # metres
SUPPORT_REACH = 0.6  # metres from a track
SURROUND, SURROUND_STRIDE = 0.25, 5  # metres round a new carrier, and pixels between the points tried there
LIKE = (0.25, 0.04, 0.04)  # by how much brightness and tint may differ there
CANDIDATES = 3000  # moving points that are considered for support at once
SUPPORT_PERIOD, GROUPING_PERIOD = 0.1, 0.3  # seconds
FLOOR_EVERY = 64  # steps
LEAP_AFTER = 0.21  # seconds between clouds from which whole bodies are searched for
CONTRADICTED, ADRIFT, HIDDEN, IDLE = 0.4, 2.0, 3.0, 12.0  # seconds of each that end a support node
LATCH_WITHIN = 0.6  # seconds adrift after which a node may be found by its keyframes, but takes up no new surface


class Model:
    """Carriers are nodes that tracks ride on. The others only lend support, and come and go."""

    def __init__(self, surfaces: Surfaces, bodies: BodyIds, max_support: int, quick: bool) -> None:
        self._quick = quick
        self.surfaces, self._bodies, self._max_support, self._carriers = surfaces, bodies, max_support, 0
        none = torch.zeros(0, 3, device=surfaces.device)
        self.nodes = Nodes.at(none, none, none[:, :2])
        self._memory, self._foreground = Memory(surfaces.device), Foreground(surfaces)
        self._steps, self._since_grouping, self._since_support = 0, torch.inf, torch.inf
        self.seconds = 0.0  # that the last step spanned
        self._followed = 0  # nodes that have been through a step; the others come last
        self._random = torch.Generator().manual_seed(0)

    def wants_upkeep(self, following: Surfaces) -> bool:
        """Whether nodes should come and go in the step to this cloud. Only that needs counts from the device."""
        return self._since_support + self._seconds_to(following) > SUPPORT_PERIOD

    def prepare(self, following: Surfaces, tracks: Tensor | None) -> None:
        """Take from the present cloud what the step to the `following` one needs.

        Support grows on what is about to move: near `tracks` [N, 3], or with None everywhere.
        """
        same_views, seconds = following.views is self.surfaces.views, self._seconds_to(following)
        upkeep = self.wants_upkeep(following)
        if not same_views or self._steps % FLOOR_EVERY == 0:
            following.views.floor[3:] = find_floor(following)
        self._since_support = 0.0 if upkeep else self._since_support + seconds
        if seconds <= LEAP_AFTER:  # a leap needs whole bodies, and is misled by what they touch
            self._surround(self.nodes.position[self._followed :])
        if same_views:
            self._foreground.step(self.surfaces, following, seconds)
            if upkeep:
                self._support(self._sample(self._foreground.moving()), tracks)
        self._memory.look(self.surfaces, self.nodes, self.nodes.adrift < LATCH_WITHIN, self._steps)
        if not same_views:
            self._foreground = Foreground(following)
            self._memory.renumber_views(self.surfaces.views.places_in(following.views))

    def advance(self, surfaces: Surfaces) -> None:
        """Follow the nodes onto the cloud that was prepared for."""
        nodes, previous, seconds = self.nodes, self.surfaces, self._seconds_to(surfaces)
        self.surfaces, self.seconds, self._steps = surfaces, seconds, self._steps + 1
        self._since_grouping += seconds
        if not len(nodes):
            return
        graph, up = Graph(nodes, seconds), surfaces.views.up
        if self._since_grouping > GROUPING_PERIOD or seconds > LEAP_AFTER:
            self._bodies.assign(nodes, find_bodies(nodes, graph, up), up)
            self._since_grouping = 0.0
        if seconds > LEAP_AFTER:
            (guess, group), wide = leap(nodes, surfaces, previous, seconds), False
            self._bodies.assign(nodes, group, up)
        else:
            many_new = self._followed < 0.8 * len(nodes)
            guess, wide = nodes.coast(seconds), many_new and bool(nodes.settled.float().mean() < 0.8)
        fitted = fit(nodes, self._memory, graph, surfaces, guess, seconds, wide, self._quick)
        accept(nodes, fitted, graph.links, surfaces, self._foreground.stirs(nodes.position), seconds)
        nodes.remember(self._steps)
        self._followed = len(nodes)

    def retire(self, carriers: Tensor) -> Tensor:
        """Drop the support that is contradicted, long hidden or long idle. Gives the `carriers` their new indices."""
        nodes = self.nodes
        keep = (nodes.doubt < CONTRADICTED) & (nodes.unseen < HIDDEN) & (nodes.adrift < ADRIFT)
        crowded = len(nodes) - self._carriers > self._max_support / 2  # as noisy depth makes it
        useless = crowded & (nodes.age > 1) & (nodes.travelled() < 0.05)
        idle = where((useless | (nodes.resting > IDLE)).index_fill_(0, carriers, False))
        keep[idle] &= nearest(nodes.position[idle], nodes.position[carriers], within=0.3)[0] < 0.2
        new_index = keep.index_fill_(0, carriers, True).cumsum(0) - 1
        self._carriers = len(carriers.unique())
        if not keep.all():
            rows = where(keep)
            self.nodes, self._followed = nodes.take(rows), len(rows)
            self._memory.keep_nodes(rows)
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
        return nearest(points, nodes.position, nodes.doubt + nodes.unseen + 0.02 * (nodes.age > 0))

    def _surround(self, points: Tensor) -> None:
        """Support new carriers [N, 3] on the like-looking surface round them, whether or not that is seen to move."""
        if len(points):
            index = self.surfaces.window(self.surfaces.sight(points), 2, SURROUND_STRIDE)
            distance = (self.surfaces.points(index) - points[:, None, None]).norm(dim=-1)
            look, (closest, centre) = self.surfaces.features(index)[..., COLOUR], distance.min(-1, keepdim=True)
            unlike = (look - look.take_along_dim(centre[..., None], -2)) / look.new_tensor(LIKE)
            chosen = (closest < 0.05) & (distance < SURROUND) & (unlike.norm(dim=-1) < 1)
            self._support(self._sample(index[chosen]), None)

    def _sample(self, index: Tensor) -> Tensor:
        """At most CANDIDATES of these points of the cloud, [M, 3], in random order."""
        sample = torch.randperm(len(index), generator=self._random)[:CANDIDATES].to(index.device)
        points = self.surfaces.points(index[sample])
        return points[~self.surfaces.views.on_floor(points)]

    def _support(self, points: Tensor, tracks: Tensor | None) -> None:
        """Add nodes where points [M, 3] have none, and are near `tracks` if those are given."""
        distance = nearest(points, self.nodes.position, self.nodes.doubt, SUPPORT_SPACING)[0]
        points = points[distance > 0.8 * SUPPORT_SPACING]
        if tracks is not None:
            points = points[nearest(points, tracks, within=1.1 * SUPPORT_REACH)[0] < SUPPORT_REACH]
        room = max(self._max_support + self._carriers - len(self.nodes), 0)
        self._grow(points[spread_out(points, SUPPORT_SPACING)[:room]])

    def _grow(self, points: Tensor) -> None:
        if len(points):
            new = Nodes.at(points, *self.surfaces.describe(points))
            new.inherit(self.nodes)
            self.nodes = self.nodes.join(new)
