"""How well each placed camera agrees with the others."""

import torch
from torch import Tensor

from ..geometry import Quality, rigid
from .survey import Survey
from .verify import TOLERANCE, Evidence, touch, weigh

_SAMPLES = 2048


def grade(survey: Survey, room_from_camera: Tensor) -> list[Quality]:
    """The score falls with contradiction, with the residual, and with too little overlap to be checked."""
    if len(survey) == 1:
        return [Quality(note="the only placed camera: nothing checks its calibration")]
    return [_grade(survey, room_from_camera, camera) for camera in range(len(survey))]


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
