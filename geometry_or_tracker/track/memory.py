"""What nodes looked like: a moment ago, which measures motion, and in keyframes, which undo drift."""

import torch
from torch import Tensor

from .nodes import Nodes
from .patches import MIN_WEIGHT, Patches, retrieve
from .surfaces import Sight, Surfaces
from .table import where

RECENT_VIEWS, MAX_KEYFRAMES = 3, 8  # for one node
NEW_SIDE, SAME_SIDE = 0.75, 0.6  # cosines between lines of sight: below one a keyframe is taken, above the other used


class Memory:
    """The patches of all nodes."""

    def __init__(self, surfaces: Surfaces, nodes: Nodes) -> None:
        none = nodes.body[:0]
        self.recent = self.keyframes = retrieve(surfaces, nodes, surfaces.sight(nodes.position), none, none, 0)

    def look(self, surfaces: Surfaces, nodes: Nodes, active: Tensor, step: int) -> None:
        """Give the `active` nodes [N] new recent patches, unless they rest. A new side becomes a keyframe."""
        resting = nodes.held & (nodes.unseen == 0) & (nodes.age > 0)
        kept, active = self.recent.take(where(resting[self.recent.node])), active & ~resting
        sight = surfaces.sight(nodes.position)
        facing = sight.facing(nodes.normal_room())
        on_surface = sight.measured & (sight.gap > -0.06) & (sight.gap < 0.1)
        at_edge = sight.inside & (facing > -0.2) & ((sight.gap > 0) | ~sight.measured)
        merit = torch.where(on_surface, facing + 1.2, 0.01 * at_edge) / sight.z.clamp_min(0.1) * active[:, None]
        merit, view = merit.topk(min(RECENT_VIEWS, surfaces.views.count), 1)
        node, rank = (merit > 0).nonzero().T
        recent = retrieve(surfaces, nodes, sight, node, view[node, rank], step)
        self.recent = kept.join(recent)

        owners = self.keyframes.node
        likeness = self._likeness(nodes.rotation, sight)
        covered = torch.full_like(facing, -1).scatter_reduce_(0, owners[:, None].expand_as(likeness), likeness, "amax")
        sound = (nodes.doubt < 0.05) & (owners.bincount(minlength=len(nodes)) < MAX_KEYFRAMES)
        wanted = on_surface & (covered < NEW_SIDE) & sound[:, None]
        new = wanted[recent.node, recent.view] & (recent.weight.sum(1) > 2 * MIN_WEIGHT)
        self.keyframes = self.keyframes.join(recent.take(where(new)))

    def anchors(self, rotation: Tensor, sight: Sight) -> tuple[Patches, Tensor]:
        """For each node and each view that may see it, the keyframe taken from the most similar direction.

        Also gives, for each of them, whether another camera took it.
        """
        keyframes, count = self.keyframes, sight.u.shape[1]
        own = keyframes.view[:, None] == torch.arange(count, device=rotation.device)
        open_view = sight.inside & (sight.gap > -0.15)
        merit, view = ((self._likeness(rotation, sight) + 0.1 * own) * open_view[keyframes.node]).max(1)
        pair = keyframes.node * count + view
        best = merit.new_zeros(sight.u.numel()).scatter_reduce_(0, pair, merit, "amax")
        rows = where((merit > SAME_SIDE) & (merit == best[pair]))
        anchors = keyframes.take(rows)
        foreign, anchors.view = anchors.view != view[rows], view[rows]
        return anchors, foreign

    def keep_nodes(self, keep: Tensor, new_index: Tensor) -> None:
        """Forget the nodes that are not kept [N], and renumber the others."""
        self.recent, self.keyframes = (old.take(where(keep[old.node])) for old in (self.recent, self.keyframes))
        for patches in (self.recent, self.keyframes):
            patches.node = new_index[patches.node]

    def renumber_views(self, new_index: Tensor) -> None:
        """Follow a change of cameras; -1 is a view that is gone. Its keyframes still serve the others."""
        self.recent = self.recent.take(where(new_index[self.recent.view] >= 0))
        self.recent.view = new_index[self.recent.view]
        self.keyframes.view = torch.where(self.keyframes.view < 0, -1, new_index[self.keyframes.view])

    def _likeness(self, rotation: Tensor, sight: Sight) -> Tensor:
        """[K, V] cosine between the direction from which each keyframe was taken and that of each camera now."""
        node = self.keyframes.node
        return (sight.towards[node] * (rotation[node] * self.keyframes.towards[:, None]).sum(-1)[:, None]).sum(-1)
