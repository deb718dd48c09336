"""Estimate a rig from what its cameras see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..geometry import Camera, FrameSet, InputError, Quality, Rig, View, pick_device, rigid
from ..settings import Settings, setting
from .chart import draw_chart
from .faults import camera_fault, view_fault
from .joins import Group
from .quality import grade
from .refine import bend_camera, refine
from .registration import register_depth
from .room import choose_room, find_floor, keep_room
from .search import search
from .survey import Survey

Progress = Callable[[str, float], None]
Views = dict[str, list[View | None]]  # by camera, one entry an instant

_SEARCH_PIXELS, _REFINE_PIXELS = 16000, 24000
_REFINE_INSTANTS, _REFINE_SAMPLES = 3, 4096
_REFINE_TOLERANCES = ((0.02, 0.015, 0.015, 0.01, 0.01), (0.01, 0.008, 0.008))


@dataclass(frozen=True)
class RectifierSettings(Settings):
    """How a rig is estimated."""

    sets: int = setting(5, "how many frame sets to calibrate from", within=(1, 16))
    span: float = setting(4.0, "seconds that those sets are spread over", within=(0.0, 600.0))


class Rectifier:
    """Places cameras without a target. Given poses are hints only, and a camera in doubt is left unplaced."""

    def __init__(self, settings: RectifierSettings = RectifierSettings(), device: str = "auto") -> None:  # noqa: B008
        self.settings, self.device = settings, pick_device(device)

    def wanted(self, stamps_ns: Sequence[int]) -> list[int]:
        """Which frames of a recording to pass to `estimate`: a few, spread over its first seconds."""
        early = sum(stamp - stamps_ns[0] <= self.settings.span * 1e9 for stamp in stamps_ns)
        return _spread(max(early, min(len(stamps_ns), self.settings.sets)), self.settings.sets)

    @torch.inference_mode()
    def estimate(
        self, given: Rig, sets: Sequence[FrameSet], previous: Rig | None = None, progress: Progress | None = None
    ) -> Rig:
        """The rig that explains `sets`, with a new revision. With `previous`, its room frame and scale are kept.

        An unplaced camera has no pose, and its quality's note says why and what would help.
        """
        progress = progress or (lambda stage, fraction: None)
        progress("reading the views", 0.0)
        views, notes = self._usable_views(given, sets)
        cameras = {
            name: register_depth(given.cameras[name], [*filter(None, own)][:_REFINE_INSTANTS])
            for name, own in views.items()
        }
        placed, room_frame = {}, previous.room_frame if previous else ""
        if cameras:
            hints = [given, previous] if previous else [given]
            poses, doubts = self._search(cameras, views, hints, {}, progress)
            notes |= doubts
            progress("refining", 0.75)
            cameras, poses, survey = self._refine(cameras, views, poses, set())
            floor = find_floor(survey, torch.stack(list(poses.values())))
            room_from_rig = previous and keep_room(poses, floor, previous, float(survey.range.median()))
            if room_from_rig is None:
                room_from_rig, room_frame = choose_room(poses, floor, given)
            placed = _posed(cameras, {name: room_from_rig @ pose for name, pose in poses.items()}, survey)
        progress("done", 1.0)
        revision = max(given.revision, previous.revision if previous else 0) + 1
        cameras = {name: placed.get(name) or _unplaced(camera, notes[name]) for name, camera in given.cameras.items()}
        return replace(given, cameras=cameras, revision=revision, room_frame=room_frame)

    def _usable_views(self, rig: Rig, sets: Sequence[FrameSet]) -> tuple[Views, dict[str, str]]:
        """The views of the cameras that can be placed at all, and the fault of each other one."""
        if not sets:
            raise InputError("there are no frames to calibrate from")
        chosen = [sets[index] for index in _spread(len(sets), self.settings.sets)]
        views: Views = {}
        faults = {}
        for name, camera in rig.cameras.items():
            own = [frames.views.get(name) for frames in chosen]
            for view in filter(None, own):
                camera.check(name, view)
            if fault := camera_fault(own):
                faults[name] = fault
            else:
                views[name] = [view if view and not view_fault(view) else None for view in own]
        return views, faults

    def _search(
        self,
        cameras: dict[str, Camera],
        views: Views,
        hints: Sequence[Rig],
        held: dict[str, Camera],
        progress: Progress,
    ) -> tuple[dict[str, Tensor], dict[str, str]]:
        """Rough poses in one frame, and why each other camera has none."""
        names = list(cameras)

        def group(posed: dict[str, Camera]) -> Group:
            poses = {index: posed[name].room_from_camera for index, name in enumerate(names) if name in posed}
            return {index: torch.tensor(pose, dtype=torch.float32, device=self.device) for index, pose in poses.items()}

        survey = Survey([draw_chart(cameras[name], views[name], _SEARCH_PIXELS, self.device) for name in names])
        own_views, hinted = [views[name] for name in names], [group(rig.placed) for rig in hints]
        assembly = search(survey, list(cameras.values()), own_views, hinted, group(held), progress)
        poses = {names[index]: assembly.placed[index] for index in sorted(assembly.placed)}
        return poses, {names[index]: doubt.value for index, doubt in assembly.doubts.items()}

    def _refine(
        self, cameras: dict[str, Camera], views: Views, poses: dict[str, Tensor], held: set[str]
    ) -> tuple[dict[str, Camera], dict[str, Tensor], Survey]:
        """Refined cameras and poses, and a survey drawn with those cameras."""
        names = list(poses)
        instants = _covering([views[name] for name in names], _REFINE_INSTANTS)

        def draw(pixels: int, samples: int) -> Survey:
            charts = [draw_chart(cameras[n], [views[n][t] for t in instants], pixels, self.device) for n in names]
            return Survey(charts, samples)

        stacked = torch.stack(list(poses.values()))
        free, bent = (
            torch.tensor([name not in held for name in names], device=self.device),
            stacked.new_zeros(len(names), 5),
        )
        for tolerances in _REFINE_TOLERANCES if len(names) > 1 else ():
            stacked, bends = refine(draw(_REFINE_PIXELS, _REFINE_SAMPLES), stacked, free, bent, tolerances)
            cameras, bent = (
                {n: bend_camera(cameras[n], bend) for n, bend in zip(names, bends, strict=True)},
                bent + bends,
            )
        return cameras, dict(zip(names, stacked, strict=True)), draw(_SEARCH_PIXELS, 2048)


def _spread(total: int, most: int) -> list[int]:
    return np.linspace(0, total - 1, min(total, most)).round().astype(int).tolist()  # type: ignore[no-any-return]


def _covering(views: Sequence[Sequence[View | None]], most: int) -> list[int]:
    """All instants if cameras are missing from some, else `most` of them."""
    complete = [t for t in range(len(views[0])) if all(own[t] for own in views)]
    return [complete[index] for index in _spread(len(complete), most)] or list(range(len(views[0])))


def _posed(cameras: dict[str, Camera], room_from_camera: dict[str, Tensor], survey: Survey) -> dict[str, Camera]:
    poses = torch.stack(list(room_from_camera.values()))
    exact = poses.cpu().double()
    u, _, vt = torch.linalg.svd(exact[:, :3, :3])
    exact = rigid.compose(u @ vt, exact[:, :3, 3])
    return {
        name: replace(cameras[name], room_from_camera=pose.numpy(), quality=quality)
        for name, pose, quality in zip(room_from_camera, exact, grade(survey, poses), strict=True)
    }


def _unplaced(camera: Camera, note: str) -> Camera:
    return replace(camera, room_from_camera=None, quality=Quality(note=note))
