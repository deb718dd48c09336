"""A floor and a straight or round wall leave a camera nearly free to slide. Find out whether anything else holds it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import rigid
from .hypotheses import DISTINCT
from .survey import Survey
from .verify import TOLERANCE, Trials, judge, polish, stiffness

_FIRM = 0.004  # share of the stiffness in the weakest direction, above which shape alone holds a placement
_REACH, _STOPS = 2.5, 41  # of a sweep: how far it goes each way, in DISTINCT, and how often it stops
_DETAIL = 4.0  # merit for fine detail that coincides perfectly


def with_slides(survey: Survey, trials: Trials, count: int) -> Trials:
    """Add the first trial, pushed each way along the two directions in which shape holds it least."""
    twists = _weak_twists(survey, trials[:1], count)[0]
    twists = torch.cat([twists.new_zeros(len(trials), 4, 4), 1.8 * twists, -1.8 * twists])
    return trials[F.pad(torch.arange(len(trials), device=survey.device), (0, 4))].moved(twists.matrix_exp())


def settle(survey: Survey, trial: Trials, count: int) -> tuple[Trials, float]:
    """One trial, slid to where it fits best in fine detail too, and that place's lead in merit over distinct ones."""
    twists, hold = _weak_twists(survey, trial, count)
    if hold > _FIRM:
        return trial, torch.inf
    amounts = torch.linspace(-_REACH, _REACH, _STOPS, device=survey.device)
    swept = trial[torch.zeros_like(amounts).long()].moved((amounts[:, None, None] * twists[0]).matrix_exp())
    swept = polish(survey, swept, count // 4, (0.02,), damping=0.01)  # back onto the surfaces, but not along them
    evidence = judge(survey, swept, count)
    score = evidence.merit + _DETAIL * evidence.textured / (evidence.confirmed + 0.01)
    best = int(score.argmax())
    return swept[best : best + 1], float(score[best] - score[(amounts - amounts[best]).abs() > 0.8].max())


def _weak_twists(survey: Survey, trial: Trials, count: int) -> tuple[Tensor, float]:
    """Logarithms [2, 4, 4] of motions by one DISTINCT, and the weaker one's share of all stiffness."""
    system, pivot, radius = stiffness(survey, trial, count, TOLERANCE)
    holds, directions = torch.linalg.eigh(system[0, :6, :6])
    steps = directions.T[:2] * (DISTINCT * radius.maximum(survey.radius.median()))
    turn = rigid.skew(steps[:, :3] / radius)
    twists = F.pad(torch.cat([turn, steps[:, 3:, None] - turn @ pivot.T], 2), (0, 0, 0, 1))
    return twists, float(holds[0] / (holds.sum() + 1e-9))
