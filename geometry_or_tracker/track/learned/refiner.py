"""Run the network on a stream, one instant at a time."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from ..nearby import k_nearest
from ..roster import PAST, Roster
from .network import PEERS, Network, kept
from .observation import Observation

WEIGHTS = Path(__file__).with_name("refiner.safetensors")
PEER_REACH = 0.3  # metres
TRUST, CAUTION = 0.75, 0.35  # the network's share of the log odds, and by how much they lean towards hidden


Refiner = Callable[[Observation, Roster], tuple[Tensor, Tensor]]


@cache
def _network(device: torch.device) -> Network:
    network = Network()
    network.load_state_dict(load_file(WEIGHTS))
    return network.requires_grad_(False).to(device)


def peers_of(position: Tensor) -> Tensor:
    """[N, at most PEERS] the rows of the tracks nearest to each of positions [N, 3], its own included."""
    squared, rows = k_nearest(position, position, PEERS, PEER_REACH)
    own = torch.arange(len(position), device=position.device)[:, None]
    return torch.where(squared < 0.99 * PEER_REACH**2, rows, own)


def refine(seen: Observation, roster: Roster) -> tuple[Tensor, Tensor]:
    """Shifts [N, 3] in metres from the geometric positions, and visibility [N]. The roster keeps the past."""
    network = _network(seen.position.device)
    encoded = network.encode(seen)
    first = network.first(seen, encoded)
    past = torch.cat([kept(seen, first)[:, None], roster.past], 1)
    roster.past = past[:, :PAST]
    shift, odds, _ = network.second(seen, encoded, first, past, roster.steps, peers_of(seen.position))
    return shift, tempered(seen, odds)


def tempered(seen: Observation, odds: Tensor) -> Tensor:
    """Visibility [...] from the network's log odds and the geometric ones, which hold up better on real cameras."""
    geometric = 4 * seen.state[..., 0]
    # Each sensor loses depth for its own reasons, so what the network has learned of holes does not carry over.
    return torch.where(seen.measured, geometric.lerp(odds, TRUST) - CAUTION, geometric).sigmoid()
