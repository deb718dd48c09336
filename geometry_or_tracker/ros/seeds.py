"""Where labelled tracks come from besides requests: the query file, and masks."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sensor_msgs.msg import Image
from std_msgs.msg import String

from ..geometry import InputError, Rig
from ..recordings import read_queries
from ..recordings.bag_topics import LABELS_TOPIC
from ..recordings.labels import MM_OR_LABELS, labels_from_json, read_labels
from ..recordings.masks import PER_CLASS, check_classes, queries_from_mask
from ..recordings.messages import MASK_TOPIC, camera_namespace, decode_mask, stamp_ns
from ..settings import Settings, setting
from ..track import Pixel, Query
from ..track.views import frame_change
from . import qos
from .node import OK, WARN, Stage, Status
from .topic import Topic
from .track_requests import TrackRequests

SAME_FRAME_NS = 25 * 10**6  # by which a camera's stamp may follow its set's


@dataclass(frozen=True)
class MaskSettings(Settings):
    """Seeding labelled tracks from class masks."""

    masks: str = setting("", "start tracks on these classes of /<camera>/mask: all, or names with commas between")
    mask_labels: str = setting("", 'JSON file of class names, as {"1": "saw"}; else the recording\'s or MM-OR\'s')
    per_class: int = setting(PER_CLASS, "tracks for each class that a camera's mask shows", (1, 1000))
    mask_age: float = setting(
        0.25, "seconds by which a mask may be older than the frame that it is put on", (0.0, 60.0)
    )


class QueryFile:
    """A CSV's queries, which start anew in every segment of a replay."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._rig: Rig | None = None  # whose room frame they are in
        self._queries = read_queries(path) if path else []  # a bad file fails now, not after the calibration

    def starting(self, rig: Rig, frame: int) -> tuple[list[Query], int]:
        """Those that can still start at their own frame and place, and how many others there are."""
        if self._rig is None and self._path:
            self._rig, self._queries = rig, read_queries(self._path, rig)
        moved = self._rig is not None and frame_change(self._rig, rig) is not None
        kept = [q for q in self._queries if (q.frame or 0) >= frame and (isinstance(q.at, Pixel) or not moved)]
        return kept, len(self._queries) - len(kept)


class MaskSeeds:
    """A mask seeds each class for which its camera has no track left, so a stream of masks adds no more than one."""

    def __init__(self, node: Stage, replay: bool) -> None:
        self._used, self._skipped, self._trouble = 0, 0, ""
        self._node, self._settings, self._replay = node, node.settings(MaskSettings), replay
        self._labels = read_labels(Path(path)) if (path := self._settings.mask_labels) else None
        wanted = [name.strip() for name in self._settings.masks.split(",")]
        self._only = [] if wanted == ["all"] else wanted
        if self._labels is None:
            node.create_subscription(String, LABELS_TOPIC, self._on_labels, qos.LATCHED)
        else:
            check_classes(self._only, self._labels)
        self._topics: dict[str, Topic] = {}
        self._waiting: dict[str, deque[Image]] = {}
        self._ids: dict[tuple[str, str], set[int]] = {}  # by camera and label
        if not replay:
            node.every(0.5, self._match_publishers)

    def listen(self, rig: Rig) -> None:
        """To each of its cameras' masks."""
        for name in rig.cameras.keys() - self._topics.keys():
            self._waiting[name] = deque(maxlen=qos.IMAGES.depth)
            profile = qos.REPLAYED_IMAGES if self._replay else qos.IMAGES
            self._topics[name] = Topic(self._node, Image, f"/{camera_namespace(name)}/{MASK_TOPIC}", profile)
            self._topics[name].registerCallback(partial(self._on_mask, name))

    def has(self, name: str, at_ns: int) -> bool:
        """Whether this camera's mask of that instant is here with its classes' names, or cannot be used anyway."""
        if name not in self._waiting:
            return True
        return self._labels is not None and any(stamp_ns(mask.header) >= at_ns for mask in list(self._waiting[name]))

    def seed(self, requests: TrackRequests, rig: Rig, at_ns: int, frame: int) -> None:
        """Start the tracks that this frame's masks call for. It must be the caller's turn with the tracker."""
        for name, camera in rig.placed.items():
            try:
                if mask := self._take(name, at_ns):
                    how = MM_OR_LABELS if self._labels is None else self._labels, self._settings.per_class, frame
                    self._renew(
                        requests, name, queries_from_mask(decode_mask(mask), name, camera, *how, only=self._only)
                    )
                    self._used += 1
            except InputError as error:
                if self._replay:  # the player has passed over damaged masks, so the settings are wrong
                    raise
                self._skipped, self._trouble = self._skipped + 1, f"a mask of {name} is skipped: {error}"

    def status(self) -> Status:
        """Trouble is reported once."""
        trouble, self._trouble = self._trouble, ""
        message = trouble or ("seeding" if self._used else "waiting for a mask")
        return Status(WARN if trouble else OK, message, {"used": self._used, "skipped": self._skipped}, "masks")

    def _renew(self, requests: TrackRequests, name: str, queries: list[Query]) -> None:
        for label in dict.fromkeys(query.label for query in queries):
            ids = self._ids.get((name, label), set()) & requests.labels.keys()
            if ids <= requests.lost:
                requests.end(ids)
                self._ids[name, label] = set(requests.start([query for query in queries if query.label == label]))

    def _take(self, name: str, at_ns: int) -> Image | None:
        """The newest mask that is not of a later frame. One with no stamp is for the present."""
        waiting, mask = self._waiting.get(name), None
        while waiting and stamp_ns(waiting[0].header) <= at_ns + (0 if self._replay else SAME_FRAME_NS):
            mask = waiting.popleft()
        age = (at_ns - (stamp_ns(mask.header) or at_ns)) / 1e9 if mask else 0
        if age and self._replay:  # its frame was dropped
            return None
        if age > self._settings.mask_age:
            raise InputError(f"it is {age:.2f} s older than the frame being tracked; see mask_age")
        return mask

    def _on_labels(self, text: String) -> None:
        self._labels = labels_from_json(text.data)
        self._node.life.notify()

    def _on_mask(self, name: str, mask: Image) -> None:
        self._waiting[name].append(mask)
        self._node.life.notify()

    def _match_publishers(self) -> None:
        for topic in self._topics.values():
            topic.match_publishers()
