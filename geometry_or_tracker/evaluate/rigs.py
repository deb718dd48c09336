"""How far a calibration is from the true one."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry import Camera, FrameSet, Rig, View, lens, rigid

_ACROSS = 80  # pixels sampled across an image


def rig_errors(estimated: Rig, true: Rig, frames: FrameSet) -> tuple[NDArray[np.float64], dict[str, float]]:
    """true_from_estimated [4, 4], and each true camera's median displacement in metres after it; inf if unplaced.

    Each calibration lifts the same pixels at the true rig's depth, so this measures poses and lenses. One rigid fit
    aligns the whole rig, which spreads one camera's error over the others.
    """
    lifted = {
        name: _lifted_by_both(estimated.cameras[name], camera, frames.views[name])
        for name, camera in true.placed.items()
        if name in estimated.placed and name in frames.views
    }
    lifted = {name: points for name, points in lifted.items() if points.numel()}
    errors = dict.fromkeys(true.placed, np.inf)
    if not lifted:
        return np.eye(4), errors
    true_from_estimated = rigid.fit(*torch.cat(list(lifted.values()), 1))
    for name, (points_estimated, points_true) in lifted.items():
        miss = rigid.transform(true_from_estimated, points_estimated) - points_true
        errors[name] = float(miss.norm(dim=-1).median())
    return true_from_estimated.numpy(), errors


def _lifted_by_both(estimated: Camera, true: Camera, view: View) -> Tensor:
    """[2, N, 3]: measured points in the estimated room frame, and in the true one."""
    step = max(1, true.width // _ACROSS)
    pixels = step * lens.pixel_grid(true.height // step, true.width // step, torch.float64)
    depth = true.depth_at(pixels, torch.from_numpy(view.depth))[:, None]
    points = torch.stack(
        [rigid.transform(torch.tensor(one.room_from_camera), one.rays(pixels) * depth) for one in (estimated, true)]
    )
    return points[:, (depth[:, 0] > 0) & points.isfinite().all(-1).all(0)]
