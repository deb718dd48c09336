"""Estimate a rig from what its cameras see."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..geometry import Camera, FrameSet, Quality, Rig, pick_device, rigid
from ..geometry.errors import refuse_unknown
from ..settings import Settings, setting
from .anchors import rescaled
from .chart import Detail
from .joins import Doubt
from .quality import grade, sound_cameras
from .refine import refine
from .registration import register_depth
from .room import choose_room, find_floor, keep_room
from .search import search
from .survey import Survey, draw_survey
from .views import Views, fewer_instants, spread, usable_views

Progress = Callable[[str, float], None]  # the stage in words, and the fraction done

_NO_REFERENCE = "no placed camera delivered usable images to place it against"


@dataclass(frozen=True)
class RectifierSettings(Settings):
    """How a rig is estimated."""

    sets: int = setting(5, "how many frame sets to calibrate from", within=(1, 16))
    span: float = setting(4.0, "seconds that those sets are spread over", within=(0.0, 600.0))


@dataclass(frozen=True, eq=False)
class Placement:
    """The cameras that could be placed, refined, in one arbitrary frame."""

    cameras: dict[str, Camera]
    rig_from_camera: Tensor  # [C, 4, 4]
    survey: Survey

    def in_room(self, room_from_rig: Tensor) -> dict[str, Camera]:
        poses = (room_from_rig @ self.rig_from_camera).cpu().double()
        u, _, vt = torch.linalg.svd(poses[:, :3, :3])
        poses, qualities = rigid.compose(u @ vt, poses[:, :3, 3]), grade(self.survey, self.rig_from_camera)
        return {
            name: replace(camera, room_from_camera=pose.numpy(), quality=quality)
            for (name, camera), pose, quality in zip(self.cameras.items(), poses, qualities, strict=True)
        }


class Rectifier:
    """Places cameras without a target. Given poses are hints only, and a camera in doubt is left unplaced."""

    watches = True  # whether its rigs fit the sensors' depth well enough for `Upkeep` to tell a bump by it

    def __init__(self, settings: RectifierSettings = RectifierSettings(), device: str = "auto") -> None:
        self.settings, self.device = settings, pick_device(device)

    def wanted(self, stamps_ns: Sequence[int]) -> list[int]:
        """Which frames of a recording to pass to `estimate`: a few, spread over its first seconds."""
        early = sum(stamp - stamps_ns[0] <= self.settings.span * 1e9 for stamp in stamps_ns)
        return spread(max(early, min(len(stamps_ns), self.settings.sets)), self.settings.sets)

    @torch.inference_mode()
    def estimate(
        self, given: Rig, sets: Sequence[FrameSet], previous: Rig | None = None, progress: Progress | None = None
    ) -> Rig:
        """The rig that explains `sets`, as a new revision. With `previous`, its room frame and scale are kept.

        An unplaced camera has no pose, and its quality's note says why and what would help.
        """
        progress = progress or _quiet
        cameras = _at_scale_of(previous, given.cameras) if previous else given.cameras
        placement, notes = self._place(cameras, sets, [given, previous] if previous else [given], {}, progress)
        placed, room_frame = {}, previous.room_frame if previous else ""
        if placement:
            poses = dict(zip(placement.cameras, placement.rig_from_camera, strict=True))
            floor = find_floor(placement.survey, placement.rig_from_camera)
            reach = float(placement.survey.range.median())
            room_from_rig = keep_room(placement.cameras, poses, floor, previous, reach) if previous else None
            if room_from_rig is None:
                room_from_rig, room_frame = choose_room(poses, floor, given)
            placed = placement.in_room(room_from_rig)
        progress("done", 1.0)
        cameras = {name: placed.get(name) or _unplaced(camera, notes[name]) for name, camera in cameras.items()}
        revision = max(given.revision, previous.revision if previous else 0) + 1
        return replace(given, cameras=cameras, revision=revision, room_frame=room_frame)

    @torch.inference_mode()
    def complete(
        self, rig: Rig, sets: Sequence[FrameSet], again: Collection[str] = (), progress: Progress | None = None
    ) -> Rig:
        """Place the unplaced cameras, and those named in `again`, while the others stay exactly as they are.

        The revision rises only if a pose was gained, changed or lost; otherwise only the notes are new.
        A rig of at most one camera that no other has ever confirmed is estimated anew, in the same room frame.
        """
        refuse_unknown(again, rig.cameras, "camera")
        held = {name: camera for name, camera in rig.placed.items() if name not in again}
        if len(held) == len(rig.cameras):
            return rig
        if len(held) <= 1 and all(camera.quality and not camera.quality.overlap for camera in held.values()):
            anew = self.estimate(rig, sets, rig, progress)
            if again or len(anew.placed) > len(held):
                return anew
            placed, notes = {}, anew.unplaced
        else:
            placement, notes = self._place(rig.cameras, sets, [rig], held, progress or _quiet)
            placed = placement.in_room(torch.eye(4, device=self.device)) if placement else {}
        cameras = {
            name: held.get(name) or placed.get(name) or _unplaced(camera, notes.get(name, _NO_REFERENCE))
            for name, camera in rig.cameras.items()
        }
        changed = (placed.keys() | rig.placed.keys()) - held.keys()
        return replace(rig, cameras=cameras, revision=rig.revision + bool(changed))

    def _place(
        self,
        cameras: dict[str, Camera],
        sets: Sequence[FrameSet],
        hints: Sequence[Rig],
        held: dict[str, Camera],
        progress: Progress,
    ) -> tuple[Placement | None, dict[str, str]]:
        """What could be placed, in the frame of the `held` cameras if there are any, and notes on the rest."""
        progress("reading the views", 0.0)
        views, notes = usable_views(cameras, sets, self.settings.sets)
        if not views.keys() - held.keys() or (held and not views.keys() & held.keys()):
            return None, notes
        few = fewer_instants(views, 2)
        cameras = {name: held.get(name) or register_depth(cameras[name], [*filter(None, few[name])]) for name in views}
        rough, doubts = search(cameras, views, [rig.placed for rig in hints], held, self.device, progress)
        progress("refining", 0.8)
        placement = self._refined(cameras, views, rough, held)
        doubts |= dict.fromkeys(rough.keys() - placement.cameras.keys(), Doubt.CONTRADICTED)
        return placement, notes | {name: doubt.value for name, doubt in doubts.items()}

    def _refined(
        self, cameras: dict[str, Camera], views: Views, rough: dict[str, Tensor], held: Collection[str]
    ) -> Placement:
        """Refine from `rough` poses, and start again without any camera that then turns out not to belong."""
        while True:
            views = {name: views[name] for name in rough}
            refined, poses = refine(cameras, views, torch.stack(list(rough.values())), held)
            survey = draw_survey(refined, fewer_instants(views, 2), Detail(), self.device)
            sound = sound_cameras(survey, poses, torch.tensor([name in held for name in rough], device=self.device))
            if len(sound) == len(rough):
                return Placement(refined, poses, survey)
            rough = {name: pose for index, (name, pose) in enumerate(rough.items()) if index in sound}


def _at_scale_of(previous: Rig, cameras: dict[str, Camera]) -> dict[str, Camera]:
    """Refinement keeps the mean depth scale, so starting from the previous one keeps a pinned scale."""
    ratios = [old.depth.scale / cameras[name].depth.scale for name, old in previous.placed.items() if name in cameras]
    return {name: rescaled(camera, float(np.mean(ratios or 1))) for name, camera in cameras.items()}


def _unplaced(camera: Camera, note: str) -> Camera:
    return replace(camera, room_from_camera=None, quality=Quality(note=note))


def _quiet(stage: str, fraction: float) -> None:
    pass
