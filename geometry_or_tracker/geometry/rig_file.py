"""rig.json: a Rig as text, and back without loss."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from numbers import Real
from pathlib import Path
from typing import Any

from .errors import InputError, located, refuse_unknown
from .files import replacing
from .rig import Camera, DepthCorrection, Quality, Rig

FORMAT_VERSION = 1
_RIG_KEYS = ("format_version", "revision", "room_frame", "fps", "stamps_ns", "cameras")
_CAMERA_KEYS = ("width", "height", "K", "dist", "room_from_camera", "depth_correction", "quality")


def rig_to_dict(rig: Rig) -> dict[str, Any]:
    """Plain JSON values."""
    cameras = {name: _camera_to_dict(camera) for name, camera in rig.cameras.items()}
    header = {"format_version": FORMAT_VERSION, "revision": rig.revision, "room_frame": rig.room_frame, "fps": rig.fps}
    return header | {"cameras": cameras}


def rig_from_dict(entries: Any) -> Rig:
    """The inverse of `rig_to_dict`. Only `cameras`, and each one's size and K, are required."""
    if isinstance(entries, dict) and _number(entries, "format_version", 1) > FORMAT_VERSION:
        raise InputError(f"format version {entries['format_version']} needs a newer geometry-or-tracker")
    _check_keys(entries, _RIG_KEYS, required=["cameras"])
    if not isinstance(entries["cameras"], dict):
        raise InputError("cameras must map each camera's name to its calibration")
    cameras = {}
    for name, entry in entries["cameras"].items():
        with located(f"camera {name}"):
            cameras[name] = _camera_from_dict(entry)
    return Rig(cameras, _number(entries, "fps"), _whole(entries, "revision"), entries.get("room_frame") or "")


def read_rig(path: Path | str) -> Rig:
    """Load a rig.json."""
    return read_stamped_rig(path)[0]


def read_stamped_rig(path: Path | str) -> tuple[Rig, list[int] | None]:
    """A frames folder's rig.json, with its frames' capture times in nanoseconds if it lists them."""
    with located(path):
        try:
            entries = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"not valid JSON: {error}") from None
        rig, stamps = rig_from_dict(entries), entries.get("stamps_ns")
        if stamps is not None and not (isinstance(stamps, list) and all(isinstance(stamp, int) for stamp in stamps)):
            raise InputError("stamps_ns must be a list of whole nanoseconds")
        return rig, stamps


def write_rig(path: Path | str, rig: Rig, stamps_ns: Sequence[int] | None = None) -> None:
    """Save a rig.json. An earlier file stays whole until the new one is complete."""
    entries = rig_to_dict(rig) | ({} if stamps_ns is None else {"stamps_ns": [int(stamp) for stamp in stamps_ns]})
    with replacing(path) as draft:
        draft.write_text(json.dumps(entries, indent=1, default=lambda scalar: scalar.item()) + "\n")


def _camera_to_dict(camera: Camera) -> dict[str, Any]:
    return {
        "width": camera.width,
        "height": camera.height,
        "K": camera.K.tolist(),
        "dist": camera.dist.tolist(),
        "room_from_camera": None if camera.room_from_camera is None else camera.room_from_camera.tolist(),
        "depth_correction": asdict(camera.depth),
        "quality": camera.quality and asdict(camera.quality),
    }


def _camera_from_dict(entry: Any) -> Camera:
    _check_keys(entry, _CAMERA_KEYS, required=["width", "height", "K"])
    correction, quality = entry.get("depth_correction") or {}, entry.get("quality")
    with _section("depth_correction", correction, DepthCorrection):
        du, dv = correction.get("shift", (0.0, 0.0))
        depth = DepthCorrection(**correction | {"shift": (du, dv)})
    if quality is not None:
        with _section("quality", quality, Quality):
            quality = Quality(**quality)
        with located("quality"):
            for key in ("score", "residual", "overlap"):
                _number(entry["quality"], key)
    size = _whole(entry, "width"), _whole(entry, "height")
    dist: Any = entry.get("dist") or []
    camera = Camera(*size, entry["K"], dist, entry.get("room_from_camera"), depth, quality)
    if camera.K[0, 0] < camera.width / 20:  # a view of 170 degrees
        raise InputError(f"K's focal length of {camera.K[0, 0]:g} cannot be in pixels, at a width of {camera.width}")
    return camera


@contextmanager
def _section(name: str, entries: Any, kind: type) -> Iterator[None]:
    with located(name):
        _check_keys(entries, [field.name for field in fields(kind)])
        try:
            yield
        except (TypeError, ValueError) as error:
            raise InputError(f"has an unusable value: {error}") from None


def _check_keys(entries: Any, known: Sequence[str], required: Iterable[str] = ()) -> None:
    if not isinstance(entries, dict):
        raise InputError(f"expected an object with the keys {', '.join(known)}")
    refuse_unknown(entries, known)
    for key in required:
        if entries.get(key) is None:
            raise InputError(f"{key} is missing")


def _number(entries: dict[str, Any], key: str, default: int | None = None) -> Any:
    value = entries.get(key)
    if value is not None and (isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value))):
        raise InputError(f"{key} must be a number, not {value!r}")
    return default if value is None else value


def _whole(entries: dict[str, Any], key: str) -> int:
    value = _number(entries, key, 0)
    if value != int(value):
        raise InputError(f"{key} must be a whole number, not {value}")
    return int(value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise InputError(f"the key {key!r} appears twice")
        entries[key] = value
    return entries
