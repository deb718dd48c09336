"""How well each refined camera agrees with the others, and whether that is well enough."""

import torch
from torch import Tensor

from ..geometry import Quality, rigid
from .survey import Survey
from .verify import TOLERANCE, Evidence, Trials, judge, touch, weigh

_SAMPLES = 2048
_LINKED = 0.05  # confirmed samples, in shares of one camera's, that make two cameras a link
_CONFLICT_LIMIT = 0.7, 3.0, 1.8  # a base, plus a multiple of the rig's cleanest link, up to a ceiling


def grade(survey: Survey, room_from_camera: Tensor) -> list[Quality]:
    """The score falls with contradiction, with the residual, and with too little overlap to be checked."""
    if len(survey) == 1:
        return [Quality(note="the only placed camera: nothing checks its calibration")]
    return [_grade(survey, room_from_camera, camera) for camera in range(len(survey))]


def sound_cameras(survey: Survey, room_from_camera: Tensor, held: Tensor) -> list[int]:
    """The largest group that sound links hold together, or the one round the `held` [C] cameras.

    The search has to forgive uncalibrated lenses. Once they are refined, a camera from a look-alike room stands out.
    """
    one_hot = torch.eye(len(survey), dtype=torch.bool, device=survey.device)
    a, b = torch.triu_indices(len(survey), len(survey), 1, device=survey.device)
    links = judge(survey, Trials(room_from_camera.expand(len(a), -1, -1, -1), one_hot[a], one_hot[b]), _SAMPLES)
    base, multiple, ceiling = _CONFLICT_LIMIT
    cleanest = min(links.conflict[links.confirmed > 2 * _LINKED].tolist(), default=ceiling)
    limit = min(base + multiple * cleanest, ceiling)
    touching = (one_hot[a] | one_hot[b]).float()
    credible = held | (Evidence(*(values @ touching for values in vars(links).values())).conflict < ceiling)
    joined = one_hot | (held[:, None] & held)
    joined[a, b] |= (links.confirmed > _LINKED) & (links.conflict < limit) & credible[a] & credible[b]
    reached = torch.linalg.matrix_power((joined | joined.T).double(), len(survey)) > 0
    group = (held if held.any() else reached.sum(1)).int().argmax()
    return reached[group].nonzero()[:, 0].tolist()


def _grade(survey: Survey, room_from_camera: Tensor, camera: int) -> Quality:
    others = torch.tensor([other for other in range(len(survey)) if other != camera], device=survey.device)
    other_from_camera = rigid.invert(room_from_camera[others]) @ room_from_camera[camera]
    contact = touch(survey, torch.full_like(others, camera), others, other_from_camera, _SAMPLES)
    shared = contact.match(2 * TOLERANCE) > 0.1
    if not shared.any():
        return Quality()
    residual, overlap = float(contact.gap[shared].abs().median()), float(shared.any(0).float().mean())
    agreement = 1 / (1 + float(Evidence(*weigh(contact).sum(0)).conflict))
    tightness = 1 / (1 + (residual / (TOLERANCE * float(survey.range[camera]))) ** 2)
    return Quality(round(agreement * tightness * min(1.0, overlap / 0.2), 3), round(residual, 5), round(overlap, 3))
