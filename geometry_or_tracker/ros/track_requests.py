"""Adding and removing tracks from outside: the two services, and RViz's Publish Point."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node

from geometry_or_tracker.srv import AddTracks, RemoveTracks

from ..backends import Tracking
from ..geometry import InputError
from ..track import Query, State, Tracks
from .names import ROOM


class TrackRequests:
    """Holds the tracker, so that requests and steps take turns with it."""

    def __init__(self, node: Node) -> None:
        self.tracker: Tracking | None = None
        self.labels: dict[int, str] = {}  # by id, of every track that has not ended
        self.lost: set[int] = set()
        self._started: set[int] = set()
        self._log, self._held, self._next = node.get_logger(), Lock(), Lock()
        node.create_service(AddTracks, "add_tracks", self._on_add)
        node.create_service(RemoveTracks, "remove_tracks", self._on_remove)
        node.create_subscription(PointStamped, "/clicked_point", self._on_click, 10)

    @contextmanager
    def turn(self) -> Iterator[Tracking]:
        """The tracker, for one thread at a time. The second lock keeps a busy tracker from starving a request."""
        with self._next:
            self._held.acquire()
        try:
            if self.tracker is None:
                raise InputError("there is no rig yet, and so no room frame")
            yield self.tracker
        finally:
            self._held.release()

    def observe(self, tracks: Tracks) -> None:
        """Learn of the tracks that the tracker started or ended."""
        rows = zip(tracks.ids.tolist(), tracks.labels, (tracks.states != State.ENDED).tolist(), strict=True)
        alive = {id_: label for id_, label, going in rows if going}
        yet_to_start = {id_: label for id_, label in self.labels.items() if id_ not in self._started}
        self.labels, self._started = yet_to_start | alive, set(alive)
        self.lost = set(tracks.ids[tracks.states == State.LOST].tolist())

    def start(self, queries: Sequence[Query]) -> list[int]:
        """Add tracks, during a turn."""
        assert self.tracker is not None
        ids = self.tracker.add(queries)
        self.labels |= {id_: query.label for id_, query in zip(ids, queries, strict=True)}
        return ids

    def end(self, ids: Iterable[int]) -> list[int]:
        """Remove tracks, during a turn."""
        assert self.tracker is not None
        self.tracker.remove(chosen := sorted(set(ids)))
        for id_ in chosen:
            self.labels.pop(id_, None)
        return chosen

    def _on_add(self, request: AddTracks.Request, response: AddTracks.Response) -> AddTracks.Response:
        try:
            response.ids, response.success = self._add(request.points, request.labels), True
        except InputError as error:
            response.message = str(error)
        return response

    def _on_remove(self, request: RemoveTracks.Request, response: RemoveTracks.Response) -> RemoveTracks.Response:
        try:
            response.ids, response.success = self._remove(request.ids, request.labels), True
        except InputError as error:
            response.message = str(error)
        return response

    def _on_click(self, click: PointStamped) -> None:
        try:
            if click.header.frame_id.lstrip("/") != ROOM:
                raise InputError(f"it is in the frame {click.header.frame_id!r}; set RViz's Fixed Frame to {ROOM}")
            self._log.info(f"following the clicked point as track {self._add([click.point], ['clicked'])[0]}")
        except InputError as error:
            self._log.warning(f"the clicked point is ignored: {error}")

    def _add(self, points: Sequence[Point], labels: Sequence[str]) -> list[int]:
        if not points or len(labels) not in (0, len(points)):
            raise InputError(f"give points, and as many labels or none, not {len(points)} and {len(labels)}")
        labels = labels or [""] * len(points)
        with self.turn():
            return self.start([Query((p.x, p.y, p.z), label=label) for p, label in zip(points, labels, strict=True)])

    def _remove(self, ids: Sequence[int], labels: Sequence[str]) -> list[int]:
        with self.turn():
            if unknown := set(labels) - set(self.labels.values()):
                raise InputError(f"no track has the label {min(unknown)!r}")
            return self.end([*ids, *(id_ for id_, label in self.labels.items() if label in labels)])
