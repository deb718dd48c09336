"""MVTracker's sliding window, fed one frame at a time. Upstream takes only whole clips, and this gives the same."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ...geometry import lens, rigid
from .network import in_parts
from .scene import Images

WINDOW, STEP, STRIDE = 12, 6, 4  # frames, frames, pixels
_SEEN = 10.0  # the logit of visibility that a track starts with


@dataclass(frozen=True, eq=False)
class Estimate:
    """The tracks of one frame. Those that start in a later frame of its window are among them, and mean nothing."""

    ids: Tensor  # [N]
    xyz: Tensor  # [N, 3] scene units
    logits: Tensor  # [N] of being visible in any view


class Stream:
    """Holds one window. A frame's estimate is final after its second window, which is 6 to 11 frames later."""

    def __init__(self, network: Any, iterations: int, device: torch.device) -> None:
        self._network, self._iterations = network, iterations
        self._frames: list[tuple[Tensor, ...]] = []  # features, depth, K and camera_from_scene, each [V, ...]
        self._unseen = False  # whether some frame has been in no window yet
        self._tracks = {
            "id": torch.zeros(0, dtype=torch.long, device=device),
            "due": torch.zeros(0, dtype=torch.long, device=device),  # the first slot that it has no estimate for
            "xyz": torch.zeros(0, WINDOW, 3, device=device),
            "logits": torch.zeros(0, WINDOW, device=device),
            "feature": torch.zeros(0, network.latent_dim, device=device),
        }

    def push(self, images: Images, ids: Tensor, points: Tensor) -> list[Estimate]:
        """Add a frame, and tracks that start in it at scene points [N, 3]. Gives the frames that are now final."""
        depth = images.depth[..., ::STRIDE, ::STRIDE].contiguous()
        features = torch.cat([self._network.fnet(2 * (view[None] / 255) - 1) for view in images.rgb])
        features = interpolate(features, depth.shape[2:], mode="bilinear")
        if len(ids):
            self._start(ids, points, _features_at(points, images, features, depth))
        self._frames.append((features, depth, images.K, rigid.invert(images.scene_from_camera)[:, :3]))
        self._unseen = True
        return self._advance(STEP) if len(self._frames) == WINDOW else []

    def flush(self) -> list[Estimate]:
        """Every frame that is still held. The tracks can go on from the last of them."""
        return self._advance(len(self._frames)) if self._frames else []

    def drop(self, ids: Tensor) -> None:
        """Forget tracks."""
        kept = ~torch.isin(self._tracks["id"], ids)
        self._tracks = {name: column[kept] for name, column in self._tracks.items()}

    def _start(self, ids: Tensor, points: Tensor, feature: Tensor) -> None:
        new = {"id": ids, "due": torch.full_like(ids, len(self._frames)), "feature": feature}
        new |= {"xyz": points[:, None].expand(-1, WINDOW, -1), "logits": points.new_full((len(ids), WINDOW), _SEEN)}
        self._tracks = {name: torch.cat([column, new[name]]) for name, column in self._tracks.items()}

    def _advance(self, count: int) -> list[Estimate]:
        """Give up the first frames. The next window starts from what is left, and the last estimate after that."""
        tracks, held = self._tracks, len(self._frames)
        if self._unseen and len(tracks["id"]):
            tracks["xyz"], tracks["logits"] = self._refine()
        final = [Estimate(tracks["id"], tracks["xyz"][:, slot], tracks["logits"][:, slot]) for slot in range(count)]
        slots = [min(count + slot, held - 1) for slot in range(WINDOW)]
        tracks["xyz"], tracks["logits"] = tracks["xyz"][:, slots], tracks["logits"][:, slots]
        tracks["due"] = torch.full_like(tracks["due"], held - count)
        self._frames, self._unseen = self._frames[count:], False
        return final

    def _refine(self) -> tuple[Tensor, Tensor]:
        """Positions [N, WINDOW, 3] and logits [N, WINDOW]. A short window repeats its last frame."""
        tracks, views = self._tracks, max(len(frame[0]) for frame in self._frames)
        frames = [_with_views(self._frames[min(slot, len(self._frames) - 1)], views) for slot in range(WINDOW)]
        features, depth, K, camera_from_scene = (torch.stack(parts, 1)[None] for parts in zip(*frames, strict=True))
        wanted = torch.arange(WINDOW, device=depth.device)[:, None] >= tracks["due"]
        steps, logits, _ = self._network.forward_iteration(
            fmaps=features,
            depths=depth,
            intrs=K,
            extrs=camera_from_scene,
            coords_init=tracks["xyz"].transpose(0, 1).contiguous()[None],
            vis_init=tracks["logits"].T[None, ..., None],
            track_mask=wanted[None, ..., None],
            feat_init=tracks["feature"].repeat(1, WINDOW, 1, 1),
            iters=self._iterations,
        )
        return steps[-1][0].transpose(0, 1), logits[0].T


def _features_at(points: Tensor, images: Images, features: Tensor, depth: Tensor) -> Tensor:
    """[N, C] of the cloud's nearest point to each of points [N, 3]."""
    pixels = (lens.pixel_grid(*depth.shape[2:]).to(depth) + 0.5) * STRIDE - 0.5
    cloud = images.points(pixels, depth.flatten(1)).flatten(0, 1)
    _, nearest = in_parts(lambda k, a, b: torch.cdist(b, a).topk(k, largest=False), 1, cloud[None], points[None])
    return features.permute(0, 2, 3, 1).flatten(0, 2)[nearest[0, :, 0]]


def _with_views(frame: tuple[Tensor, ...], views: int) -> tuple[Tensor, ...]:
    """A window can span rigs with different numbers of cameras. The views that are added have no depth."""
    features, depth, *lenses = frame
    if not (extra := views - len(depth)):
        return frame
    blank = [pad(plane, (0, 0, 0, 0, 0, 0, 0, extra)) for plane in (features, depth)]
    return (*blank, *(torch.cat([matrix, matrix[:1].expand(extra, -1, -1)]) for matrix in lenses))
