"""Score a calibration and its depth on one frame set, as far as the truth is known."""

import numpy as np

from ..geometry import FrameSet, Rig
from ..recordings import apply_correction
from .cross_view import consistency, cross_view
from .truth import Depths, TrueGeometry, depth_images


def score_geometry(rig: Rig, frames: FrameSet, truth: TrueGeometry | None = None) -> dict[str, float]:
    """The depth is what `convert --rig` would write. A figure with nothing to compare is infinite."""
    rig, (frames,) = apply_correction(rig, [frames])
    depths = depth_images(rig, frames)
    figures = consistency(rig, depths) | {"unplaced": float(len(rig.unplaced))}
    if truth and truth.rig:
        errors = 100 * np.array(list(truth.align(rig)[1].values()))
        placed = max(errors[np.isfinite(errors)], default=np.inf)
        figures |= {"worst_camera_cm": float(max(errors, default=np.inf)), "worst_placed_cm": float(placed)}
        figures |= cross_view(rig, depths, truth)
    return figures | (score_depth(depths, truth.depths) if truth and truth.depths else {})


def score_depth(depths: Depths, true: Depths) -> dict[str, float]:
    """Over every pixel of every camera that has both. Nothing is fitted first, so a wrong scale counts."""
    pairs = [np.stack([depths.get(name, 0 * depth), depth])[:, depth > 0] for name, depth in true.items()]
    found, right = np.concatenate(pairs, 1, dtype=np.float64)
    if not (covered := found > 0).any():
        return {"AbsRel": np.inf, "RMSE_m": np.inf, "depth_covered": 0.0}
    error = abs(found - right)[covered]
    figures = {"AbsRel": (error / right[covered]).mean(), "RMSE_m": np.sqrt((error**2).mean())}
    return {name: float(value) for name, value in (figures | {"depth_covered": covered.mean()}).items()}
