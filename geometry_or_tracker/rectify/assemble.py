"""Build a rig from pairwise hypotheses: merge the surest groups first, then challenge the result at its seams."""

from dataclasses import dataclass
from itertools import combinations

import torch

from .hypotheses import Hypotheses
from .joins import Doubt, Group, Join, join

_STRONG_SUPPORT, _STRONG_CONFLICT, _STRONG_MARGIN = 0.4, 0.6, 0.5
_WARY = 0.25  # margin asked on a second try, once the scene has shown itself ambiguous: luck must not decide
_MOVES = 4  # how often a challenge may move a part of the rig before it is left out instead


@dataclass(frozen=True, eq=False)
class Assembly:
    """Every camera is either placed or in doubt."""

    placed: Group
    doubts: dict[int, Doubt]
    settled: set[int]  # placed so clearly that more hypotheses would change nothing


def assemble(hypotheses: Hypotheses, held: Group) -> Assembly:
    """The largest rig that is beyond doubt, or the one round the `held` cameras, which keep their poses."""
    cameras = range(len(hypotheses.survey))
    identity = torch.eye(4, device=hypotheses.survey.device)
    groups, seams = _merge(hypotheses, [held] * bool(held) + [{c: identity} for c in cameras if c not in held])
    best: tuple[Group, dict[int, Join]] = ({}, {})
    for group in groups[:1] if held else sorted(groups, key=lambda group: (-len(group), min(group))):
        if len(group) > len(best[0]):
            best = max(best, _challenge(hypotheses, group, seams, set(held)), key=lambda result: len(result[0]))
    placed, verdicts = best
    while True:  # a camera that was left out with a doubtful group may be sure by itself
        offers = {c: join(hypotheses, placed, {c: identity}) for c in cameras if c not in placed}
        sure = [offer for offer in offers.values() if offer.doubt is None and offer.margin > _WARY]
        if not sure:
            break
        placed = placed | max(sure, key=lambda offer: offer.merit).moved
    settled = {camera for camera, verdict in verdicts.items() if _strong(verdict)} | set(held)
    return Assembly(placed, {c: offer.doubt or Doubt.AMBIGUOUS for c, offer in offers.items()}, settled)


def _merge(hypotheses: Hypotheses, groups: list[Group]) -> tuple[list[Group], list[frozenset[int]]]:
    """Merge while any join is credible, even an ambiguous one, which cameras that join later may settle.

    Returns the groups, the first still first and in its own frame, and the parts that were not clearly joined.
    """
    known: dict[tuple[frozenset[int], frozenset[int]], Join] = {}
    seams: list[frozenset[int]] = []
    while len(groups) > 1:
        offers = []
        pairs = sorted(
            combinations(range(len(groups)), 2), key=lambda p: -_promise(hypotheses, groups[p[0]], groups[p[1]])
        )
        for i, j in pairs:
            key = frozenset(groups[i]), frozenset(groups[j])
            if key not in known:
                known[key] = join(hypotheses, groups[i], groups[j])
            if known[key].doubt is not Doubt.NO_OVERLAP:
                offers.append((known[key], i, j))
            if _strong(known[key]):
                break
        if not offers:
            break
        offer, i, j = max(offers, key=lambda o: (o[0].doubt is None, o[0].merit + min(o[0].margin, 1)))
        if not _strong(offer):
            seams += [frozenset(groups[i]), frozenset(groups[j])]
        groups = [group | offer.moved if k == i else group for k, group in enumerate(groups) if k != j]
    return groups, seams


def _promise(hypotheses: Hypotheses, first: Group, second: Group) -> float:
    return sum(float(hypotheses.merits(a, b)[:1].exp().sum()) for a in first for b in second)


def _challenge(
    hypotheses: Hypotheses, group: Group, seams: list[frozenset[int]], held: set[int]
) -> tuple[Group, dict[int, Join]]:
    """Place each camera and each doubtfully joined part anew against all the rest, until all stay and are sure.

    Returns what is left of the group, and the last verdict on each of its cameras.
    """
    moves, needed = 0, 0.0
    while len(group) > max(1, len(held)):
        verdicts = {}
        for part in _parts(set(group), seams, held):
            rest = {camera: pose for camera, pose in group.items() if camera not in part}
            verdicts[part] = join(hypotheses, rest, {camera: group[camera] for camera in part}, in_place=True)
        moved = {part: verdict for part, verdict in verdicts.items() if not verdict.stayed and verdict.doubt is None}
        doubted = {part: v for part, v in verdicts.items() if v.doubt or not v.stayed or v.margin < needed}
        if not doubted:
            return group, {c: verdicts.get(frozenset([c])) or next(iter(verdicts.values())) for c in group}
        if moved and moves < _MOVES:
            part = max(moved, key=lambda part: moved[part].margin)
            group, seams, moves = group | moved[part].moved, [*seams, part], moves + 1
        else:
            part = min(doubted, key=lambda part: (doubted[part].doubt in (None, Doubt.AMBIGUOUS), doubted[part].margin))
            group = {camera: pose for camera, pose in group.items() if camera not in part}
            needed = _WARY if doubted[part].doubt is Doubt.AMBIGUOUS else needed
    return group, {}


def _parts(cameras: set[int], seams: list[frozenset[int]], held: set[int]) -> list[frozenset[int]]:
    """For each cut through the rig, the side that would be left out: the smaller, and never the held one."""
    parts = set()
    for side in [*(frozenset([camera]) for camera in cameras), *(seam & cameras for seam in seams)]:
        free = [part for part in (side, frozenset(cameras - side)) if not part & held]
        if free and 0 < len(side) < len(cameras):
            parts.add(min(free, key=lambda part: (len(part), -min(part))))
    return sorted(parts, key=sorted)


def _strong(offer: Join) -> bool:
    clear = offer.support > _STRONG_SUPPORT and offer.conflict < _STRONG_CONFLICT and offer.margin > _STRONG_MARGIN
    return clear and offer.doubt is None
