"""Load MapAnything from its own code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any
from unittest.mock import patch

import torch

from ...geometry import InputError
from ..settings import BackendSettings
from ..upstream import DINOV2, MAPANYTHING, ModelMissing, first_line, importing

PACKAGES = ("torchvision", "uniception", "hydra", "huggingface_hub", "safetensors")
Views = list[dict[str, Any]]


@dataclass(frozen=True)
class Network:
    """Upstream's two steps. Each takes and gives one dictionary a view."""

    preprocess: Callable[[Views], Views]  # resizes, crops and adds a batch axis
    infer: Callable[[Views], Views]


def load(settings: BackendSettings, device: torch.device) -> Network:
    """Raises ModelMissing if the packages, the code or the weights cannot be had."""
    return _load(settings.model_code, settings.mapanything_weights, device)


@lru_cache(1)
def _load(checkouts: str, weights: str, device: torch.device) -> Network:
    tf32 = torch.backends.cuda.matmul.allow_tf32
    with importing("mapanything", PACKAGES, [MAPANYTHING, DINOV2], checkouts):
        kind = import_module("mapanything.models").MapAnything
        torch.backends.cuda.matmul.allow_tf32 = tf32  # its import turns this on, which would round our geometry
        preprocess = import_module("mapanything.utils.image").preprocess_inputs
        _crop_by_plain_integers(import_module("mapanything.utils.cropping"))
        with patch.object(torch.hub, "load", bare_encoder):
            model = _pretrained(kind, _weights_folder(weights)).to(device).eval()
    options = {} if device.type == "cuda" else {"use_amp": False, "minibatch_size": 1}  # or it prints at each call
    turn = Lock()  # it changes its own configuration while it runs, and the rectifier and the lifter share it

    def infer(views: Views) -> Views:
        with turn:
            return model.infer(views, **options)

    return Network(partial(preprocess, norm_type=model.encoder.data_norm_type), infer)


def bare_encoder(repository: str, name: str, **options: object) -> torch.nn.Module:
    """In place of torch.hub.load, which would fetch the newest DINOv2, and weights that the checkpoint replaces."""
    return getattr(import_module("dinov2.hub.backbones"), name)(pretrained=False)


def _crop_by_plain_integers(cropping: Any) -> None:
    """Its crop box holds NumPy integers, which Pillow 13 refuses."""
    box = cropping.bbox_from_intrinsics_in_out
    cropping.bbox_from_intrinsics_in_out = lambda *given, **named: tuple(map(int, box(*given, **named)))


def _weights_folder(weights: str) -> Path:
    if (folder := Path(weights).expanduser()).is_dir():
        return folder
    try:
        files = ["config.json", "model.safetensors"]
        return Path(import_module("huggingface_hub").snapshot_download(weights, allow_patterns=files))
    except (OSError, ValueError) as error:
        raise ModelMissing(
            f"{weights} is no folder, and cannot be downloaded ({first_line(error)}): "
            "fetch the model from Hugging Face, and name its folder as mapanything_weights"
        ) from None


def _pretrained(kind: Any, folder: Path) -> Any:
    """Upstream would leave the weights that the file lacks random, and say nothing."""
    safetensors = import_module("safetensors")
    try:
        model = kind.from_pretrained(str(folder))
        stored = set(safetensors.safe_open(folder / "model.safetensors", "pt").keys())
    except (OSError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
        cause = first_line(error)
        raise InputError(f"{folder} lacks MapAnything's config.json and model.safetensors ({cause})") from None
    weights = model.state_dict(keep_vars=True)
    loaded = {id(tensor) for name, tensor in weights.items() if name in stored}  # some go by several names
    if missing := [name for name, tensor in weights.items() if id(tensor) not in loaded]:
        raise InputError(f"{folder / 'model.safetensors'} lacks {len(missing)} weights, such as {missing[0]}")
    return model
