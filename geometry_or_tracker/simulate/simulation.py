"""A simulated recording and its ground truth."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import FrameSet, Rig, View, write_rig
from ..recordings import write_frames, write_queries
from ..recordings.images import to_millimetres
from ..recordings.outputs import new_folder
from ..track.results import Query
from . import cameras, marks
from .patterns import Atlas
from .render import Renderer, moving_shadows
from .scene import Scene
from .sensor import Noise, Sensor
from .settings import SimulationSettings
from .shading import Lighting, Skylight
from .shapes import Parts

TRUTH_VERSION = 1
_FIRST_STAMP_NS = 1_000_000_000  # ROS reads a stamp of 0 as "no time"
_LATE = (0.15, 0.3, 0.5)  # shares of the recording at which a twelfth of the tracks each start
# Separate random streams, so that changing one setting leaves the rest of the scene as it was.
_SCENE, _RIG, _HINTS, _KNOCK, _LOOK, _LIGHT, _SENSORS, _FRAME, _MARKS = range(9)

Progress = Callable[[Iterable[int], str], Iterable[int]]  # wraps the frame numbers of a named stage


def _quiet(frames: Iterable[int], stage: str) -> Iterable[int]:
    return frames


class Simulation:
    """Frames are rendered on demand, in any order, and are the same every time."""

    def __init__(self, settings: SimulationSettings | None = None) -> None:
        self.settings = settings = settings or SimulationSettings()
        self.scene = Scene(self._rng(_SCENE), settings.staff, settings.gowns)
        self.true_rig = cameras.true_rig(self._rng(_RIG), self.scene.room, settings)  # before any knock
        self.given_rig = cameras.given_rig(self._rng(_HINTS), self.true_rig, settings.hints)
        self.stamps_ns = [_FIRST_STAMP_NS + round(index * 1e9 / settings.fps) for index in range(settings.frames)]
        self._knocked_rig = cameras.knocked_rig(
            self._rng(_KNOCK), self.true_rig, settings.knock_camera, settings.knock_degrees
        )
        rng, wound = self._rng(_LIGHT), self.scene.room.wound
        self._lights = Lighting.draw(rng, wound), Lighting.draw(rng, wound, rng.uniform(0.25, 0.45))
        self._renderers: dict[str, tuple[object, Renderer]] = {}
        self._truth: dict[str, NDArray] | None = None

    def true_rig_at(self, frame: int) -> Rig:
        """The true calibration at a frame, which differs from `true_rig` once a camera has been knocked."""
        return self._knocked_rig if self._reached(self.settings.knock_at, frame) else self.true_rig

    def frame(self, index: int) -> FrameSet:
        """What the cameras deliver."""
        moving, views = self._moving(index), {}
        shadows = moving_shadows(self.scene.room, moving, self._lighting(index))
        for number, (name, sensor) in enumerate(self._sensors.items()):
            color, depth = self._renderer(name, index).images(moving, shadows)
            rng = self._rng(_FRAME, index, number)
            views[name] = View(sensor.color(rng, color), sensor.depth(rng, depth))
        return FrameSet(self.stamps_ns[index], views)

    def exact_depth(self, index: int, camera: str) -> NDArray:
        """Metres [H, W] along z through each colour pixel, with none of the sensor's faults."""
        return self._renderer(camera, index).geometry(self._moving(index))[0]

    def truth(self, progress: Progress = _quiet) -> dict[str, NDArray]:
        """xyz [T, N, 3] in the true room frame, visible [T, N], seen_by [T, N, V]; start, labels and body_ids [N]."""
        if self._truth is None:
            part, offsets = self._attachments()
            xyz = np.empty((self.settings.frames, len(part), 3), np.float32)
            seen_by = np.empty((*xyz.shape[:2], self.settings.cameras), bool)
            for frame in progress(range(len(xyz)), "finding the truth"):
                moving = self._moving(frame)
                xyz[frame] = points = marks.positions(moving, part, offsets)
                seen_by[frame] = marks.visible(self.true_rig_at(frame), self.scene.room.parts + moving, points)
            start = np.array([mark.frame for mark in self._marks], np.int64)
            labels, body_ids = self.scene.parts.label[part], self.scene.body_ids[part].astype(np.int32)
            self._truth = {"xyz": xyz, "visible": np.asarray(seen_by.any(2)), "seen_by": seen_by}
            self._truth |= {"start": start, "labels": labels, "body_ids": body_ids}
        return {name: values.copy() for name, values in self._truth.items()}

    def queries(self) -> list[Query]:
        """Each track's position at its start, in the true room frame."""
        frames = {mark.frame for mark in self._marks}
        points = {frame: marks.positions(self._moving(frame), *self._attachments()).tolist() for frame in frames}
        return [
            Query(tuple(points[mark.frame][index]), mark.frame, str(self.scene.parts.label[mark.part]))
            for index, mark in enumerate(self._marks)
        ]

    def pixel_queries(self) -> list[Query]:
        """The same points as pixels, which hold in any room frame."""
        return [Query(mark.pixel, mark.frame, str(self.scene.parts.label[mark.part])) for mark in self._marks]

    def write(self, folder: Path | str, progress: Progress = _quiet) -> None:
        """A frames folder with the given rig, queries.csv and truth/. The folder must be new or empty."""
        frames = range(self.settings.frames)
        with new_folder(folder) as draft:
            tracks: dict[str, Any] = self.truth(progress)
            write_frames(draft, self.given_rig, map(self.frame, progress(frames, "rendering")))
            write_queries(draft / "queries.csv", self.pixel_queries())
            write_rig(draft / "truth" / "rig.json", self.true_rig)
            for name in self.true_rig.cameras:
                png = cv2.imencode(".png", to_millimetres(self.exact_depth(0, name)))[1]
                (draft / "truth" / f"{name}.png").write_bytes(png.tobytes())
            if self.true_rig_at(frames[-1]) is not self.true_rig:
                write_rig(draft / "truth" / "rig_after_knock.json", self._knocked_rig)
            np.savez_compressed(draft / "truth" / "tracks.npz", format_version=TRUTH_VERSION, **tracks)

    def _rng(self, stream: int, frame: int = 0, camera: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, stream, frame, camera])

    def _reached(self, second: float, frame: int) -> bool:
        return 0 <= second <= frame / self.settings.fps

    def _moving(self, frame: int) -> Parts:
        if not 0 <= frame < self.settings.frames:
            raise IndexError(f"frame {frame} is not among the {self.settings.frames} simulated")
        return self.scene.moving(0.0 if self.settings.frozen else frame / self.settings.fps)

    def _lighting(self, frame: int) -> Lighting:
        return self._lights[self._reached(self.settings.light_change_at, frame)]

    def _renderer(self, name: str, frame: int) -> Renderer:
        camera, lighting = self.true_rig_at(frame).cameras[name], self._lighting(frame)
        if name not in self._renderers or self._renderers[name][0] != (camera, lighting):
            self._renderers[name] = (camera, lighting), Renderer(camera, self.scene.room, *self._look, lighting)
        return self._renderers[name][1]

    @cached_property
    def _look(self) -> tuple[Atlas, Skylight]:
        room = self.scene.room
        return Atlas(self._rng(_LOOK)), Skylight(room.parts, room.low, room.high)

    @cached_property
    def _sensors(self) -> dict[str, Sensor]:
        rng, rig = self._rng(_SENSORS), self.true_rig.cameras
        noise = Noise(rng, max(camera.width * camera.height for camera in rig.values()))
        return {name: Sensor(rng, camera, noise, self.settings.noise) for name, camera in rig.items()}

    @cached_property
    def _marks(self) -> list[marks.Mark]:
        starts = [int(share * self.settings.frames) for share in _LATE for _ in range(self.settings.tracks // 12)]
        starts += [0] * (self.settings.tracks - len(starts))
        return [mark for frame in sorted(set(starts)) for mark in self._marks_at(frame, starts.count(frame))]

    def _marks_at(self, frame: int, count: int) -> list[marks.Mark]:
        rig, moving = self.true_rig_at(frame), self._moving(frame)
        found = {
            name: marks.candidates(rig.cameras[name], self._renderer(name, frame), moving, view.depth)
            for name, view in self.frame(frame).views.items()
        }
        return marks.choose_marks(self._rng(_MARKS, frame), frame, count, rig, (self.scene.room.parts, moving), found)

    def _attachments(self) -> tuple[NDArray, NDArray]:
        """Each track's part [N] and its offset [N, 3] in that part's frame."""
        offsets = np.array([mark.offset for mark in self._marks]).reshape(-1, 3)
        return np.array([mark.part for mark in self._marks], int), offsets
