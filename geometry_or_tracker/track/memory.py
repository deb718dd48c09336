"""What nodes looked like: a moment ago, which measures motion, and in keyframes, which undo drift."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import Vector, dot, matrix, put, turned, turned_back, vector
from .nodes import Nodes, Poses
from .patches import CHANNELS, MIN_WEIGHT, POINTS, pattern, retrieve
from .sight import Cloud, Glance, glance, towards
from .surfaces import Surfaces

RECENT, SLOTS = 3, 11  # a node's patches: first the recent ones, then its keyframes
EMPTY, GONE = -2, -1  # in place of a view: no patch, and one whose camera has left the rig
NEW_SIDE, SAME_SIDE = 0.75, 0.6  # cosines between lines of sight: below one a keyframe is taken, above the other used


class Patches(NamedTuple):
    """Of N nodes. The bulk lies in a pool, so that nodes come and go without moving it."""

    pool: Array  # [at least N, SLOTS, CHANNELS, POINTS]
    home: Array  # [N] each node's row of the pool
    camera: Array  # [N, SLOTS] the view in which each was taken
    towards: Array  # [N, SLOTS, 3] the direction to it, in the node's frame


class Memory:
    """The patches of all nodes. New nodes come last, and are given room at the next `look`."""

    def __init__(self, device: torch.device) -> None:
        none = torch.zeros(0, SLOTS, dtype=torch.long, device=device)
        pool, directions = (torch.zeros(0, SLOTS, *shape, device=device) for shape in ((CHANNELS, POINTS), (3,)))
        self.patches = Patches(pool, none.flatten(), none, directions)

    def look(self, surfaces: Surfaces, nodes: Nodes, active: Tensor, step: int) -> None:
        """Give the `active` nodes [N] new recent patches, unless they rest. A new side becomes a keyframe."""
        self._make_room(len(nodes))
        resting = nodes.held & (nodes.unseen == 0) & (nodes.age > 0)
        flags, poses = (
            torch.stack([resting, active, nodes.doubt < 0.05, surfaces.views.on_floor(nodes.birthplace)], 1),
            Poses(nodes.position, nodes.rotation),
        )
        disc = pattern(step, surfaces.device)
        _look(len(nodes), surfaces.cloud, poses, nodes.normal, nodes.tint, flags, disc, self.patches)

    def targets(self, surfaces: Surfaces, guess: Poses) -> Tensor:
        """[N, SLOTS] the view to compare each patch with, or a negative number.

        A recent patch keeps to its own. Each view that may see a node gets the keyframe from the most similar side.
        """
        target = self.patches.camera.clone()
        _choose_anchors(
            len(target), surfaces.cloud, guess, self.patches, guess.position.new_empty(target.shape), target
        )
        return target

    def keep_nodes(self, rows: Tensor) -> None:
        """Forget all but these nodes."""
        self.patches = Patches(self.patches.pool, *(column[rows] for column in self.patches[1:]))

    def renumber_views(self, new_index: Tensor) -> None:
        """Follow a change of cameras; -1 is a view that is gone. Its keyframes still serve the others."""
        view = self.patches.camera
        view[:] = torch.cat([new_index, new_index.new_tensor([EMPTY, GONE])])[view]

    def _make_room(self, count: int) -> None:
        pool, home, view, directions = self.patches
        if new := count - len(home):
            if count > len(pool):
                old, pool = pool, pool.new_empty(count * 3 // 2, *pool.shape[1:])
                pool[: len(old)] = old
            free = home.new_zeros(len(pool)).index_fill_(0, home, 1).argsort(stable=True)[:new]
            fresh = free, view.new_full((new, SLOTS), EMPTY), directions.new_zeros(new, SLOTS, 3)
            self.patches = Patches(pool, *map(torch.cat, zip((home, view, directions), fresh, strict=True)))


@kernel
def _look(
    span: Span, cloud: Cloud, poses: Poses, normals: Array, tints: Array, flags: Array, disc: Array, patches: Patches
) -> None:
    for n in items(span):
        resting, active, sound, grounded = flags[n, 0], flags[n, 1], flags[n, 2], flags[n, 3]
        if resting:
            continue
        centre, rotation = vector(poses.position, n), matrix(poses.rotation, n)
        normal, own, sides = turned(rotation, vector(normals, n)), patches.pool[patches.home[n]], patches.towards[n]
        stored = RECENT
        while stored < SLOTS and patches.camera[n, stored] != EMPTY:
            stored += 1
        free, used = stored, 0
        for slot in range(RECENT):
            view = _best_view(cloud, centre, normal, used) if active else EMPTY
            patches.camera[n, slot] = EMPTY
            if view == EMPTY:
                continue
            used |= 1 << view
            weight = retrieve(cloud, view, centre, rotation, tints[n], grounded, disc, own[slot])
            if weight > MIN_WEIGHT:
                patches.camera[n, slot] = view
            side = turned_back(rotation, towards(cloud, view, centre))
            wanted = sound & (free < SLOTS) & (weight > 2.0 * MIN_WEIGHT) & _on_surface(glance(cloud, view, centre))
            for other in range(RECENT, stored):
                wanted &= dot(side, vector(sides, other)) < NEW_SIDE
            if wanted:
                for channel in range(CHANNELS):
                    for p in range(POINTS):
                        own[free, channel, p] = own[slot, channel, p]
                patches.camera[n, free] = view
                put(sides, free, side)
                free += 1


def _on_surface(seen: Glance) -> bool:
    return seen.measured & (seen.gap > -0.06) & (seen.gap < 0.1)


def _best_view(cloud: Cloud, centre: Vector, normal: Vector, used: int) -> int:
    """The near and square-on one among those whose bit is not in `used`; failing that, one that has it at an edge."""
    best, most = EMPTY, 0.0
    for view in range(len(cloud.focal)):
        seen, facing = glance(cloud, view, centre), dot(towards(cloud, view, centre), normal)
        at_edge = seen.inside & (facing > -0.2) & ((seen.gap > 0.0) | (not seen.measured))
        merit = (facing + 1.2 if _on_surface(seen) else 0.01 if at_edge else 0.0) / seen.z
        if merit > most and not used >> view & 1:
            best, most = view, merit
    return best


@kernel
def _choose_anchors(span: Span, cloud: Cloud, poses: Poses, patches: Patches, merit: Array, target: Array) -> None:
    for n in items(span):
        centre, rotation = vector(poses.position, n), matrix(poses.rotation, n)
        for slot in range(RECENT, SLOTS):
            merit[n, slot], target[n, slot] = SAME_SIDE, EMPTY
        for view in range(len(cloud.focal)):
            seen, side = glance(cloud, view, centre), turned_back(rotation, towards(cloud, view, centre))
            for slot in range(RECENT, SLOTS if seen.inside and seen.gap > -0.15 else RECENT):
                likeness = dot(side, vector(patches.towards[n], slot)) + (
                    0.1 if patches.camera[n, slot] == view else 0.0
                )
                if patches.camera[n, slot] != EMPTY and likeness > merit[n, slot]:
                    merit[n, slot], target[n, slot] = likeness, view
        for slot in range(RECENT, SLOTS):
            for other in range(RECENT, SLOTS):
                if target[n, other] == target[n, slot] and merit[n, other] > merit[n, slot]:
                    target[n, slot] = EMPTY
