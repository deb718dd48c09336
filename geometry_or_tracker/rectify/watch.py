"""Notice a camera that has been moved since it was calibrated."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..geometry import FrameSet, Quality, Rig, pick_device, rigid
from ..geometry.errors import refuse_unknown
from .chart import POINT, Chart, Detail, draw_chart
from .steadiness import Glimpse, glimpse, is_steady
from .survey import Survey
from .verify import Evidence, Trials, judge, polish, touch, weigh
from .views import usable_views

_DETAIL = Detail(pixels=6000, samples=1024)
_FEW = 512  # samples, where speed matters more
_TOLERANCES = (0.07, 0.05, 0.04, 0.03, 0.02, 0.015, 0.01, 0.01)
_STILL, _BUMPED = 0.006, 0.012  # displacement of a view, as a share of its range: about 0.35 and 0.7 degrees
_FAMILIAR = 0.7  # of 2: how much of a view and its earlier self must confirm each other
_GAIN = 0.3  # of merit, that the corrected pose must bring


class Watch:
    """Give it about one set a second; a new rig needs a new Watch.

    A camera is called bumped only if its own view has changed and the other cameras then disagree with it. People
    who crowd a view hide evidence but contradict nobody.
    """

    def __init__(self, rig: Rig, device: str = "auto") -> None:
        self.rig, self.device = rig, pick_device(device)
        self._earlier: dict[str, Chart] = {}  # each camera's view when the others last agreed with it
        self._glimpses: dict[str, Glimpse] = {}  # each camera's image when it was last found unmoved
        self._accused: set[str] = set()  # at the last step, on evidence that has to be repeated
        self._bumped: dict[str, str] = {}

    @torch.inference_mode()
    def step(self, frames: FrameSet) -> dict[str, str]:
        """The cameras found bumped so far, each with the reason in words. Never all of them."""
        watched = (self.rig.placed.keys() & frames.views.keys()) - self._bumped.keys()
        now = {name: glimpse(frames.views[name].color) for name in watched}
        steady = {name for name in watched & self._glimpses.keys() if is_steady(self._glimpses[name], now[name])}
        if steady == watched and not self._accused:
            return dict(self._bumped)
        charts = _charts(self.rig, [frames.whole()], self.device, without=self._bumped)
        if len(charts) < 2:
            return dict(self._bumped)
        changed, shifted = self._changes(
            {name: chart for name, chart in charts.items() if name not in steady - self._accused}
        )
        found = _disagreeing(self.rig, charts, changed)
        self._bumped |= {name: why for name, why in found.items() if name in shifted | self._accused}
        self._accused = set(found)
        self._earlier |= {name: charts[name] for name in changed - shifted - self._accused}
        self._glimpses |= {name: now[name] for name in charts.keys() - steady - shifted - self._accused}
        return dict(self._bumped)

    def _changes(self, charts: dict[str, Chart]) -> tuple[set[str], set[str]]:
        """The cameras whose view is not as it was, and those among them whose view has plainly shifted."""
        names = [name for name in charts if name in self._earlier]
        if not names:
            return set(charts), set()
        survey = Survey([charts[name] for name in names] + [self._earlier[name] for name in names], _DETAIL)
        one_hot, each = torch.eye(len(survey), device=self.device).bool(), torch.arange(len(names), device=self.device)
        unmoved = torch.eye(4, device=self.device).expand(len(names), len(survey), 4, 4)
        before = Trials(unmoved, one_hot[len(names) :], one_hot[: len(names)])
        after = polish(survey, before, _FEW, _TOLERANCES)
        shift = _displacement(survey, each, after.room_from_camera[each, each])
        old, new = (judge(survey, trials, _FEW).confirmed for trials in (before, after))
        same, shifted = (shift < _STILL) & (old > _FAMILIAR), (shift > _BUMPED) & (new > 1.2 * old) & (new > _FAMILIAR)
        return set(charts) - _named(names, same), _named(names, shifted)


@torch.inference_mode()
def check_rig(rig: Rig, sets: Sequence[FrameSet], device: str = "auto") -> dict[str, str]:
    """The placed cameras of a saved rig that the others disagree with in fresh frames, with reasons. Never all."""
    charts = _charts(rig, sets, pick_device(device))
    return _disagreeing(rig, charts, set(charts))


def leave_out(rig: Rig, reasons: Mapping[str, str]) -> Rig:
    """A new revision in which these cameras have no pose. Their lenses and depth corrections are kept."""
    refuse_unknown(reasons, rig.cameras, "camera")
    left = {n: replace(rig.cameras[n], room_from_camera=None, quality=Quality(note=why)) for n, why in reasons.items()}
    return replace(rig, cameras=rig.cameras | left, revision=rig.revision + 1)


def _charts(
    rig: Rig, sets: Sequence[FrameSet], device: torch.device, without: Collection[str] = ()
) -> dict[str, Chart]:
    views = usable_views({name: c for name, c in rig.placed.items() if name not in without}, sets, 3)[0]
    return {name: draw_chart(rig.cameras[name], own, _DETAIL, device) for name, own in views.items()}


def _disagreeing(rig: Rig, charts: dict[str, Chart], suspects: set[str]) -> dict[str, str]:
    """Take out the suspect that fits worst, and look again: one bumped camera makes its neighbours fit worse too."""
    if not suspects or len(charts) < 2:
        return {}
    names, survey = list(charts), Survey(list(charts.values()), _DETAIL)
    poses = survey.table.new_tensor(np.array([rig.cameras[name].room_from_camera for name in names]))
    found: dict[str, str] = {}
    while len(trusted := [index for index, name in enumerate(names) if name not in found]) > 1:
        charges = {
            i: _charge(survey, poses, i, [j for j in trusted if j != i]) for i in trusted if names[i] in suspects
        }
        charges = {index: charge for index, charge in charges.items() if charge[1]}
        if not charges:
            break
        worst = max(charges, key=lambda i: charges[i][0] if len(trusted) > 2 else -_on_floor(survey, poses, i))
        found[names[worst]] = charges[worst][1]
    return found


def _charge(survey: Survey, room_from_camera: Tensor, camera: int, others: list[int]) -> tuple[float, str]:
    """How strongly `others` speak against the camera's pose, and in words; no words if they do not.

    Only their points in its view count. Whatever stands in front of its lens can hide those, but never refute them.
    """
    witnesses, one_hot = torch.tensor(others, device=survey.device), torch.eye(len(survey), device=survey.device).bool()
    trial = Trials(room_from_camera[None], one_hot[witnesses].any(0)[None], one_hot[camera][None])
    given = room_from_camera[camera]
    better = polish(survey, trial, _FEW, _TOLERANCES).room_from_camera[0, camera]

    def testimony(pose: Tensor) -> Tensor:
        camera_from_witness = rigid.invert(pose) @ room_from_camera[witnesses]
        return weigh(touch(survey, witnesses, torch.full_like(witnesses, camera), camera_from_witness, _DETAIL.samples))

    links = testimony(given)
    each, now, corrected = Evidence(*links.T), Evidence(*links.sum(0)), Evidence(*testimony(better).sum(0))
    motion = rigid.invert(given) @ better
    shift = _displacement(survey, torch.tensor([camera], device=survey.device), motion[None])
    agreeing = (each.confirmed > 0.04) & (each.conflict < 1)
    weight = float(corrected.confirmed - now.confirmed + now.floating - corrected.floating)
    if shift > _BUMPED and corrected.merit > now.merit + _GAIN and corrected.conflict < 1.5 and weight > 0.02:
        degrees, centimetres = rigid.rotation_angle(motion[:3, :3]).rad2deg(), 100 * motion[:3, 3].norm()
        return weight, f"it was moved: the other cameras put it {degrees:.1f} degrees and {centimetres:.0f} cm away"
    if not agreeing.any() and now.conflict > 3 and now.floating + now.clashing > 0.03:
        return float(now.floating), "it was moved: the other cameras contradict what it sees"
    return 0.0, ""


def _displacement(survey: Survey, cameras: Tensor, motion: Tensor) -> Tensor:
    """[E] how far motions [E, 4, 4] of their own frames move these cameras' points, as a share of range."""
    probes = survey.probes[cameras]
    return (rigid.transform(motion, probes) - probes).norm(dim=-1).mean(1) / survey.range[cameras]


def _on_floor(survey: Survey, room_from_camera: Tensor, camera: int) -> float:
    """The share of a camera's points at z = 0. Of two cameras that disagree, only this tells which has moved."""
    height = rigid.transform(room_from_camera[camera], survey.samples[camera, POINT].T)[:, 2]
    return float((height.abs() < 0.015).float().mean())


def _named(names: Sequence[str], mask: Tensor) -> set[str]:
    return {name for name, chosen in zip(names, mask.tolist(), strict=True) if chosen}
