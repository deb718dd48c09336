"""Batches of short clips, each of a few neighbouring tracks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from geometry_or_tracker.track.learned import Observation
from geometry_or_tracker.track.learned.network import PAST, Answer, Network, kept
from geometry_or_tracker.track.learned.refiner import peers_of

Examples = dict[str, Tensor]
CLIPS, FRAMES, TRACKS = 12, 10, 16
MOVE = 2  # the direction that is a track's last move


def batch(rooms: Sequence[Examples], rng: np.random.Generator) -> Examples:
    """Columns [CLIPS, FRAMES, TRACKS, ...]. Rooms with fewer cameras get views that see nothing."""
    clips = [_clip(rooms[number], rng) for number in rng.integers(len(rooms), size=CLIPS)]
    views = max(clip["sight"].shape[2] for clip in clips)
    for clip in clips:
        missing = views - clip["sight"].shape[2]
        clip["sight"], clip["seen_by"] = pad(clip["sight"], (0, 0, 0, missing)), pad(clip["seen_by"], (0, missing))
    return {name: torch.stack([clip[name] for clip in clips]) for name in clips[0]}


def _clip(room: Examples, rng: np.random.Generator) -> Examples:
    first = int(rng.integers(len(room["steps"]) - FRAMES + 1))
    position, absent = room["position"][first + FRAMES - 1], room["steps"][first + FRAMES - 1] < 0
    # What moves is harder, so it is drawn more often. Choosing by the truth instead would bias the probabilities.
    chance = ((room["directions"][first + FRAMES - 1, :, MOVE].double().norm(dim=1) + 0.3) * ~absent).numpy()
    distance = (position - position[rng.choice(len(chance), p=chance / chance.sum())]).norm(dim=1) + 1e3 * absent
    tracks = distance.topk(TRACKS, largest=False).indices
    return {name: column[first : first + FRAMES, tracks] for name, column in room.items()}


def predict(network: Network, clips: Examples) -> Answer:
    """What streaming would give for clips [B, T, N], all instants at once."""
    seen, steps = Observation._make(clips[name].float() for name in Observation._fields), clips["steps"]
    encoded = network.encode(seen)
    first = network.first(seen, encoded)
    frames = torch.arange(steps.shape[1], device=steps.device)
    earlier = (frames[:, None] - torch.arange(PAST + 1, device=steps.device)).clamp_min(0)
    past = kept(seen, first)[:, earlier].transpose(2, 3)
    peers = torch.stack([peers_of(instant) for instant in (seen.position + 1e3 * (steps < 0)[..., None]).flatten(0, 1)])
    peers += torch.arange(len(peers), device=steps.device)[:, None, None] * steps.shape[2]
    return network.second(
        seen, encoded, first, past, steps.clamp(0).minimum(frames[:, None]), peers.view(*steps.shape, -1)
    )
