"""Train the refiner on the geometric tracker's own mistakes in simulated rooms.

python training/train.py [--folder out/training] [--device cuda]

Rooms, examples and a checkpoint are kept in the folder, about 25 GB, and a stopped run goes on from them. Delete the
examples and the checkpoint after a change to the tracker. The weights go into the package.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from clips import Examples, batch, predict
from mistakes import collected
from rooms import FIRST_SEED
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from geometry_or_tracker.geometry import pick_device
from geometry_or_tracker.geometry.files import replacing
from geometry_or_tracker.track.learned.network import Network
from geometry_or_tracker.track.learned.refiner import WEIGHTS

HELD_OUT = 6  # the last rooms, which are only scored
SAVE_EVERY = 500  # steps
ERROR_SCALE = 0.02  # metres beyond which a further error costs less and less
HIDDEN_WEIGHT = 0.3  # of the position of a point that no camera sees


def loss_of(network: Network, clips: Examples) -> Tensor:
    """Of position and visibility, over the tracks that are followed and past their first frame."""
    shift, odds, view_odds = predict(network, clips)
    distance = ((shift - clips["error"]).square().sum(-1) + 1e-6).sqrt()
    position = (distance / ERROR_SCALE).log1p() * torch.where(clips["visible"], 1, HIDDEN_WEIGHT)
    visibility = binary_cross_entropy_with_logits(odds, clips["visible"].float(), reduction="none")
    views = binary_cross_entropy_with_logits(view_odds, clips["seen_by"].float(), reduction="none")
    views = (views * clips["sight"][..., 0]).sum(-1)
    return ((position + 1.5 * visibility + 0.4 * views) * (clips["steps"] > 0)).mean()


@torch.no_grad()
def scores(network: Network, rooms: list[Examples], device: torch.device) -> str:
    """Geometric against refined, in one line."""
    rows = []
    for room in rooms:
        clip = {name: column[None, -24:].to(device) for name, column in room.items()}
        (shift, odds, _), counted = predict(network, clip), clip["steps"] > 0
        errors = [(clip["error"] - moved).norm(dim=-1)[counted & clip["visible"]] for moved in (0, shift)]
        right = [((guess > 0) == clip["visible"])[counted].float().mean() for guess in (clip["state"][..., 0], odds)]
        rows.append([100 * float(figure) for figure in (*(error.clamp_max(0.1).mean() for error in errors), *right)])
    return "error {:.2f} -> {:.2f} cm, visibility right {:.1f} -> {:.1f} %".format(*np.mean(rows, 0))


def train(rooms: list[Examples], steps: int, seed: int, checkpoint: Path, device: torch.device) -> Network:
    """Each step's batch follows from its number, so a run that is resumed ends as one that never stopped."""
    torch.manual_seed(seed)
    network = Network().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.05)
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, device).items():
            parts[name].load_state_dict(state)
    for step in tqdm(range(schedule.last_epoch, steps), "training", mininterval=10):
        clips = batch(rooms[:-HELD_OUT], np.random.default_rng([seed, step]))
        optimizer.zero_grad()
        loss_of(network, {name: column.to(device) for name, column in clips.items()}).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            with replacing(checkpoint) as draft:
                torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
            tqdm.write(f"step {step + 1}: {scores(network, rooms[-HELD_OUT:], device)}")
    return network


def main() -> None:
    """Render, collect, train and save."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("out/training"))
    parser.add_argument("--rooms", type=int, default=120)
    parser.add_argument("--steps", type=int, default=18000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    if args.rooms <= HELD_OUT:
        parser.error(f"--rooms must be over {HELD_OUT}, as so many are held out")
    args.folder.mkdir(parents=True, exist_ok=True)
    seeds = tqdm(range(FIRST_SEED, FIRST_SEED + args.rooms), "collecting", mininterval=10)
    rooms = [load_file(collected(seed, args.folder)) for seed in seeds]
    checkpoint = args.folder / f"checkpoint-{args.rooms}-{args.steps}-{args.seed}.pt"
    network = train(rooms, args.steps, args.seed, checkpoint, pick_device(args.device))
    with replacing(args.out) as draft:
        save_file(network.cpu().state_dict(), draft)


if __name__ == "__main__":
    main()
