"""Body ids last while groups join and part."""

import torch

from geometry_or_tracker.track.bodies import BodyIds
from geometry_or_tracker.track.nodes import Nodes

UP = torch.tensor([0.0, 0.0, 1.0])


def test_ids_survive_touching_but_a_stray_limb_rejoins():
    sizes = torch.tensor([100, 40, 60, 2])  # a trunk, its legs, a trolley and a speck
    position = torch.tensor([[0, 0, 1.3], [0.1, 0, 0.4], [0.8, 0, 0.6], [3, 0, 0]]).repeat_interleave(sizes, 0)
    nodes, ids = Nodes.at(position, position, position[:, :2]), BodyIds()

    def regroup(*groups):
        ids.assign(nodes, torch.tensor(groups).repeat_interleave(sizes), UP)
        return [part.unique().item() for part in nodes.body_id.split(sizes.tolist())]

    assert regroup(0, 0, 0, 1) == [0, 0, 0, -1]
    assert regroup(2, 2, 0, 1) == [0, 0, 1, -1]
    assert regroup(1, 1, 1, 0) == [0, 0, 1, -1]
    assert regroup(0, 1, 2, 3) == [0, 2, 1, -1]
    assert regroup(5, 5, 4, 3) == [0, 0, 1, -1]
