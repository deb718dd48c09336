"""Load MVTracker's bare network from its own code."""

import logging
import pickle
import runpy
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from ...geometry import InputError
from ..settings import BackendSettings
from ..upstream import MVTRACKER, ModelMissing, first_line, importing

PACKAGES = ("torchvision", "einops", "easydict", "pandas", "kornia", "mediapy", "png", "rerun", "huggingface_hub")
CHECKPOINTS = {"main": "mvtracker_200000_june2025.pth", "cleandepth": "mvtracker_200000_june2025_cleandepth.pth"}
MOST_DISTANCES = 2**26  # in one table of the neighbour search: 256 MB
Search = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]


def load(settings: BackendSettings, device: torch.device) -> Any:
    """Raises ModelMissing if the packages, the code or the weights cannot be had."""
    return _load(settings.model_code, settings.mvtracker_weights, device)


@lru_cache(1)
def _load(checkouts: str, weights: str, device: torch.device) -> Any:
    network, path = untrained(checkouts), _checkpoint(weights)
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        state = stored.get("state_dict", stored.get("model", stored))
        network.load_state_dict({key.removeprefix("model."): value for key, value in state.items()})
    except (AttributeError, EOFError, LookupError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a whole MVTracker checkpoint ({first_line(error)})") from None
    return network.to(device).eval()


def untrained(checkouts: str) -> Any:
    """The published architecture, with random weights."""
    # Its warning that pointops is missing would give the root logger a handler, which then repeats all of ours.
    with importing("mvtracker", PACKAGES, [MVTRACKER], checkouts), patch.object(logging, "warning"):
        module: Any = import_module("mvtracker.models.core.mvtracker.mvtracker")
        if module.knn is module._knn_torch:
            module.knn = partial(in_parts, module.knn)
        return runpy.run_path(str(MVTRACKER.folder(checkouts) / "hubconf.py"))["mvtracker_model"](device="cpu")


def in_parts(search: Search, k: int, cloud: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """The k nearest of cloud [B, M, 3] to points [B, N, 3], without the whole table of B N M distances."""
    most = max(1, MOST_DISTANCES // cloud[..., 0].numel())
    distances, indices = zip(*(search(k, cloud, part) for part in points.split(most, 1)), strict=True)
    return torch.cat(distances, 1), torch.cat(indices, 1)


def _checkpoint(weights: str) -> Path:
    if weights not in CHECKPOINTS:
        if not (path := Path(weights).expanduser()).is_file():
            raise ModelMissing(f"mvtracker_weights must be {', '.join(CHECKPOINTS)} or a file, but {path} is missing")
        return path
    try:
        return Path(import_module("huggingface_hub").hf_hub_download(MVTRACKER.repository, CHECKPOINTS[weights]))
    except OSError as error:
        raise ModelMissing(
            f"MVTracker's weights cannot be downloaded ({first_line(error)}): fetch {CHECKPOINTS[weights]} from "
            f"{MVTRACKER.repository} on Hugging Face, and name the file as mvtracker_weights"
        ) from None
