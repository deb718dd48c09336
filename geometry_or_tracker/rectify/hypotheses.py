"""The best few relative poses for each two cameras, gathered from every source and ranked by the verifier."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from ..geometry import rigid
from .survey import Survey
from .verify import Evidence, Trials, best_of, judge, polish

Pair = tuple[int, int]
Proposal = tuple[int, int, Tensor]  # cameras a and b, and guesses a_from_b [K, 4, 4]
DISTINCT = 0.25  # placements closer than this share of the view's radius are the same placement
_KEPT = 12


class Hypotheses:
    """Sources only propose; nothing is believed for where it came from."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._best: dict[Pair, tuple[Tensor, Tensor]] = {}

    def between(self, a: int, b: int) -> tuple[Tensor, Tensor]:
        """a_from_b [K, 4, 4] and merits [K], best first."""
        empty = self.survey.table.new_zeros(0, 4, 4), self.survey.table.new_zeros(0)
        poses, merits = self._best.get((min(a, b), max(a, b)), empty)
        return poses if a < b else rigid.invert(poses), merits

    def merits(self, a: int, b: int) -> Tensor:
        """[K], best first."""
        return self.between(min(a, b), max(a, b))[1]

    def consider(self, proposals: Iterable[Proposal]) -> None:
        """Polish all guesses roughly, then the promising ones finely, and keep the best distinct ones."""
        guesses: dict[Pair, list[Tensor]] = {}
        for a, b, a_from_b in proposals:
            if len(a_from_b := a_from_b[a_from_b.isfinite().flatten(1).all(1)]):
                guesses.setdefault((min(a, b), max(a, b)), []).append(a_from_b if a < b else rigid.invert(a_from_b))
        if not guesses:
            return
        pairs = list(guesses)
        poses = [torch.cat(guesses[pair]) for pair in pairs]
        poses = [p[distinct(p, self.survey, [b], DISTINCT / 3)] for (_, b), p in zip(pairs, poses, strict=True)]
        poses = [self._shortlist(*result)[0] for result in self._improve(pairs, poses, _roughly)]
        for pair, pose, merit in self._improve(pairs, poses, _finely):
            known_pose, known_merit = self.between(*pair)
            self._best[pair] = self._shortlist(pair, torch.cat([known_pose, pose]), torch.cat([known_merit, merit]))

    def _improve(
        self, pairs: Sequence[Pair], poses: Sequence[Tensor], how: Callable[[Survey, Trials], tuple[Trials, Evidence]]
    ) -> list[tuple[Pair, Tensor, Tensor]]:
        sizes, device = [len(pose) for pose in poses], self.survey.device
        a, b = torch.tensor(pairs).repeat_interleave(torch.tensor(sizes), 0).to(device).T
        each, one_hot = torch.arange(len(a), device=device), torch.eye(len(self.survey), device=device).bool()
        a_from_camera = torch.eye(4, device=device).repeat(len(a), len(self.survey), 1, 1)
        a_from_camera[each, b] = torch.cat(list(poses))
        trials, evidence = how(self.survey, Trials(a_from_camera, one_hot[a], one_hot[b]))
        return list(zip(pairs, trials.room_from_camera[each, b].split(sizes), evidence.merit.split(sizes), strict=True))

    def _shortlist(self, pair: Pair, poses: Tensor, merits: Tensor) -> tuple[Tensor, Tensor]:
        order = merits.nan_to_num(-torch.inf).argsort(descending=True)
        kept = order[distinct(poses[order], self.survey, [pair[1]])][:_KEPT]
        return poses[kept], merits[kept]


def _roughly(survey: Survey, trials: Trials) -> tuple[Trials, Evidence]:
    trials = polish(survey, trials, 192, (0.07, 0.05, 0.035, 0.025, 0.02))
    return trials, judge(survey, trials, 384)


def _finely(survey: Survey, trials: Trials) -> tuple[Trials, Evidence]:
    by_shape = polish(survey, trials, 384, (0.03, 0.02, 0.015))
    return best_of(survey, [by_shape, polish(survey, by_shape, 384, (0.03, 0.03, 0.02, 0.015), texture=True)], 768)


def separation(room_from_camera: Tensor, survey: Survey, cameras: Sequence[int]) -> Tensor:
    """[H, H]: how far the most displaced of `cameras` lies between placements [H, len(cameras), 4, 4], in radii."""
    probes = rigid.transform(room_from_camera, survey.probes[list(cameras)]).flatten(2).transpose(0, 1)
    apart = torch.cdist(probes, probes, compute_mode="donot_use_mm_for_euclid_dist") / survey.probes.shape[1] ** 0.5
    return (apart / survey.radius[list(cameras), None, None].maximum(survey.radius.median())).amax(0)


def distinct(room_from_camera: Tensor, survey: Survey, cameras: Sequence[int], within: float = DISTINCT) -> Tensor:
    """[H] bool: the placements that repeat no earlier one."""
    poses = room_from_camera.reshape(len(room_from_camera), len(cameras), 4, 4)
    return ~(separation(poses, survey, cameras) < within).tril(-1).any(1)
