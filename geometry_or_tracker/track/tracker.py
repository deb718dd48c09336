"""The streaming tracker: queries and clouds in, stamped tracks out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..geometry import InputError, Rig, rigid
from ..geometry.errors import located
from ..kernels import kernel_device
from ..lift import FeatureCloud
from ..lift.grid import placed_cameras
from ..settings import Settings, setting
from .bodies import BodyIds
from .learned import Refiner, observe, refine
from .model import Model
from .queries import check_place, locate
from .results import MAX_TRACKS, Pixel, Query, State, Tracks
from .roster import LOOSE, Roster
from .seeding import choose_seeds
from .surfaces import Surfaces
from .table import where
from .views import Views, frame_change
from .visibility import visibility

SHIFT_RATE = 0.25  # of a track's speed, at which the refiner's correction may change, since errors come with motion
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackerSettings(Settings):
    """How points are followed."""

    max_seeds: int = setting(512, "most tracks that are seeded at once when there are no queries", (1, 4096))
    max_support: int = setting(1536, "most support nodes; fewer are faster, more cover more people", (0, 8192))
    lost_after: float = setting(2.0, "seconds without confirmation after which a moving track is lost", (0.2, 3.5))
    quick: bool = setting(False, "fit with three iterations instead of five, each solved less exactly")
    refine: bool = setting(True, "correct positions and judge visibility with the learned refiner")


class Tracker:
    """Causal, in bounded memory. Tracks can be added and removed between any two steps.

    With `seed`, it also starts tracks of its own on what moves, and retires them when they are lost.
    """

    refiner: Refiner = staticmethod(refine)  # training puts a recorder in its place

    def __init__(
        self, rig: Rig, settings: TrackerSettings | None = None, device: str = "auto", seed: bool = False
    ) -> None:
        self.rig, self.settings, self.device, self.seed = (
            rig,
            settings or TrackerSettings(),
            kernel_device(device),
            seed,
        )
        placed_cameras(rig)
        self._next_id, self._frame = 0, -1
        self._labels: dict[int, str] = {}  # of every track, started or not
        self._waiting: dict[int, Query] = {}
        self._ending: set[int] = set()
        self._roster, self._bodies = Roster.empty(self.device), BodyIds()
        self._model: Model | None = None
        self._views: Views | None = None

    @torch.inference_mode()
    def add(self, queries: Sequence[Query]) -> list[int]:
        """Ids for the queries, each of which starts at its frame. If one is unusable, none is added."""
        if len(self._labels) + len(queries) > MAX_TRACKS:
            raise InputError(f"{len(self._labels) + len(queries)} tracks are asked for; the limit is {MAX_TRACKS}")
        for number, query in enumerate(queries):
            with located(f"query {number}"):
                check_place(query.at, self.rig)
                if query.frame is not None and query.frame < max(self._frame, 0):
                    raise InputError(f"frame {query.frame} has passed; the earliest is {max(self._frame, 0)}")
        ids = self._new_ids([query.label for query in queries])
        self._waiting |= zip(ids, queries, strict=True)
        if self._model is not None and self._model.surfaces.views is self._views:
            self._start_due(self._model)
        return ids

    def remove(self, ids: Iterable[int]) -> None:
        """End tracks. Those that have started are reported once more, as ENDED."""
        unique = {int(id) for id in ids}
        if unknown := unique - (self._labels.keys() - self._ending):
            raise InputError(f"no track has the id {min(unknown)}")
        for id in unique:
            if self._waiting.pop(id, None):
                del self._labels[id]
            else:
                self._ending.add(id)

    @torch.inference_mode()
    def set_rig(self, rig: Rig) -> None:
        """Expect clouds of another calibration. Tracks go on, and move with the room frame if that has changed."""
        placed_cameras(rig)
        self.rig, self._views = rig, None

    def reset(self) -> None:
        """Forget the past, for instance when time goes backwards. Started tracks vanish; their ids are not reused."""
        self._labels = {id: self._labels[id] for id in self._waiting}
        self._roster, self._model, self._frame, self._ending = Roster.empty(self.device), None, -1, set()

    @torch.inference_mode()
    def step(self, cloud: FeatureCloud, frame: int | None = None) -> list[Tracks]:
        """The tracks at this cloud's instant. `frame` is its number for the queries; by default the next one."""
        surfaces, model = self._surfaces(cloud), self._model
        self._frame = self._frame + 1 if frame is None else frame
        if model is None:
            model = self._model = Model(surfaces, self._bodies, self.settings.max_support, self.settings.quick)
        else:
            self._advance(model, surfaces)
        self._start_due(model)
        if self.seed:
            self._start_seeds(model)
        tracks = self._report(model, cloud)
        self._drop_ended()
        return [tracks]

    def _surfaces(self, cloud: FeatureCloud) -> Surfaces:
        views, height, width, _ = cloud.xyz.shape
        if (cloud.revision, views) != (self.rig.revision, len(self.rig.placed)):
            raise InputError(
                f"the cloud has {views} views of rig revision {cloud.revision}, but the tracker's rig has "
                f"{len(self.rig.placed)} and revision {self.rig.revision}"
            )
        if self._model is not None and cloud.stamp_ns <= self._model.surfaces.stamp_ns:
            raise InputError(f"time must rise, but stamp {cloud.stamp_ns} follows {self._model.surfaces.stamp_ns}")
        if self._views is None or (self._views.height, self._views.width) != (height, width):
            self._views = Views(self.rig, height, width, self.device)
        return Surfaces(cloud, self._views)

    def _advance(self, model: Model, surfaces: Surfaces) -> None:
        roster, upkeep = self._roster, model.wants_upkeep(surfaces)
        model.prepare(surfaces, roster.position[roster.riding] if upkeep and not self.seed else None)
        old, new = model.surfaces.views.rig, surfaces.views.rig
        if old is not new and (change := frame_change(old, new)):
            self._reframe(model, change[0].to(self.device), change[1])
        model.advance(surfaces)
        roster.node.masked_fill_(roster.of_node(model.nodes.adrift, 0) > self.settings.lost_after, LOOSE)
        if upkeep:
            rows = roster.riding
            roster.node[rows] = model.retire(roster.node[rows])

    def _reframe(self, model: Model, new_from_old: Tensor, scale: float) -> None:
        """Nodes, tracks and the queries that have yet to start all follow the room frame."""
        model.nodes.reframe(new_from_old, scale)
        self._roster.position = rigid.transform(new_from_old, scale * self._roster.position)
        self._roster.shift = scale * self._roster.shift @ new_from_old[:3, :3].T
        for id, query in self._waiting.items():
            if not isinstance(query.at, Pixel):
                x, y, z = rigid.transform(new_from_old, scale * new_from_old.new_tensor([query.at]))[0].tolist()
                self._waiting[id] = replace(query, at=(x, y, z))

    def _new_ids(self, labels: list[str]) -> list[int]:
        ids = list(range(self._next_id, self._next_id + len(labels)))
        self._next_id += len(labels)
        self._labels |= zip(ids, labels, strict=True)
        return ids

    def _start_due(self, model: Model) -> None:
        due = {id: query for id, query in self._waiting.items() if (query.frame or 0) <= self._frame}
        if not due:
            return
        points = locate(list(due.values()), self.rig, model.surfaces)
        found = points.isfinite().all(1)
        node = torch.full((len(due),), LOOSE, device=self.device)
        node[found] = model.carriers(points[found])
        self._enrol(list(due), points, node, model, seeded=False)
        for id in due:
            del self._waiting[id]
        if missing := [id for id, ok in zip(due, found.tolist(), strict=True) if not ok]:
            cause = "no placed camera has depth at their pixels"
            _log.warning(f"{len(missing)} tracks start as lost, the first being {missing[0]}: {cause}")

    def _start_seeds(self, model: Model) -> None:
        roster, nodes = self._roster, model.nodes
        room = min(self.settings.max_seeds - int(roster.seeded.sum()), MAX_TRACKS - len(self._labels))
        node, making_way = choose_seeds(nodes, roster, model.surfaces, room)
        self._ending.update(roster.id[making_way].tolist())
        self._ending.update(roster.id[roster.seeded & self._lost(model)].tolist())
        self._enrol(self._new_ids([""] * len(node)), nodes.position[node], node, model, seeded=True)

    def _enrol(self, ids: list[int], points: Tensor, node: Tensor, model: Model, seeded: bool) -> None:
        if ids:
            normals = model.surfaces.describe(points.nan_to_num())[0]
            self._roster = self._roster.with_tracks(node.new_tensor(ids), points, normals, model.nodes, node, seeded)

    def _lost(self, model: Model) -> Tensor:
        """[N] tracks with no node, or whose node the cameras keep contradicting."""
        return self._roster.of_node(model.nodes.doubt, torch.inf) > self.settings.lost_after

    def _report(self, model: Model, cloud: FeatureCloud) -> Tracks:
        roster, lost = self._roster, self._lost(model)
        velocity, normal = roster.follow(model.nodes)
        seen = visibility(model.surfaces, roster.position.nan_to_num(), normal)
        if self.settings.refine and len(roster) and len(model.nodes):
            seen = self._refined(model, velocity, normal, seen)
        seen, roster.steps = seen * (roster.node != LOOSE), roster.steps + 1
        states = torch.where(lost, State.LOST, torch.where(seen > 0.5, State.VISIBLE, State.OCCLUDED)).byte()
        ids = roster.id.cpu().numpy().astype(np.uint32)
        return Tracks(
            stamp_ns=cloud.stamp_ns,
            revision=cloud.revision,
            ids=ids,
            labels=tuple(map(self._labels.__getitem__, ids.tolist())),
            positions=(roster.position + roster.shift).cpu().numpy(),
            velocities=velocity.cpu().numpy(),
            visibility=seen.cpu().numpy(),
            states=np.where(np.isin(ids, list(self._ending)), np.uint8(State.ENDED), states.cpu().numpy()),
            body_ids=roster.body.int().cpu().numpy(),
        )

    def _refined(self, model: Model, velocity: Tensor, normal: Tensor, seen: Tensor) -> Tensor:
        """Update the roster's shifts, and give the visibility. What has just started, rests or is loose stays put."""
        roster, nodes = self._roster, model.nodes
        observation = observe(model.surfaces, nodes, roster, velocity, normal, seen, model.seconds)
        shift, seen = self.refiner(observation, roster)
        allowed = SHIFT_RATE * model.seconds * velocity.norm(dim=1) * (roster.steps > 0)
        change = shift - roster.shift
        roster.shift = roster.shift + change * (allowed / (change.norm(dim=1) + 1e-9)).clamp_max(1)[:, None]
        return seen

    def _drop_ended(self) -> None:
        if not self._ending:
            return
        ids = self._roster.id
        self._roster = self._roster.take(where(~torch.isin(ids, ids.new_tensor(list(self._ending)))))
        for id in self._ending:
            del self._labels[id]
        self._ending.clear()
