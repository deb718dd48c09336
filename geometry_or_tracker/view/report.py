"""One self-contained HTML page about a calibration."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import FrameSet, Rig
from ..geometry.files import replacing
from ..recordings import Recording
from .clouds import CloudMaker
from .comparison import in_frame_of, pair_errors, pose_change
from .palette import Health, camera_color
from .report_pictures import Colors, RoomPictures, depth_thumbnail

_POINTS = 400_000


def write_report(
    path: Path, recording: Recording, rig: Rig, earlier: Rig | None = None, indices: Sequence[int] = (0,)
) -> None:
    """`rig` against an `earlier` one, by default the recording's own, on the best of the frames `indices`."""
    import jinja2

    earlier, frames = earlier or recording.rig, _fullest(list(recording.frames(indices)))
    colors = {name: camera_color(index) for index, name in enumerate(rig.cameras)}
    before = in_frame_of(rig, earlier)
    values = {
        "title": recording.path.resolve().name,
        "rig": rig,
        "earlier": earlier,
        "colors": colors,
        "health": {name: Health.of(camera) for name, camera in rig.cameras.items()},
        "moves": {name: pose_change(camera, rig.cameras[name]) for name, camera in before.items()},
        "depths": {name: depth_thumbnail(view) for name, view in frames.views.items()},
    }
    values |= _comparison(rig, Rig(before) if before else None, frames, colors) if rig.placed else {}
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(values)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _fullest(sets: Sequence[FrameSet]) -> FrameSet:
    """The first set with the most cameras, and any other camera's view from another."""
    ordered = sorted(sets, key=lambda frames: (len(frames.views), -frames.stamp_ns))
    return FrameSet(ordered[-1].stamp_ns, {name: view for frames in ordered for name, view in frames.views.items()})


def _comparison(rig: Rig, before: Rig | None, frames: FrameSet, colors: Colors) -> dict[str, Any]:
    """Both clouds have a row for each placed camera. That of a camera which had no pose before is empty."""
    cloud, had_pose = CloudMaker(rig, _POINTS).lift(frames), before.cameras if before else {}
    views = {name: view for name, view in frames.views.items() if name in had_pose}
    earlier_cloud = CloudMaker(Rig(rig.placed | had_pose), _POINTS).lift(replace(frames, views=views))
    room, pairs = RoomPictures(rig, cloud, colors), pair_errors(rig, cloud, earlier_cloud)
    befores = [pair.before for pair in pairs.values() if pair.before is not None]
    return {
        "after_pictures": room.draw(rig, cloud),
        "before_pictures": room.draw(before, earlier_cloud) if before else {},
        "pairs": pairs,
        "typical_after": float(np.median([pair.after for pair in pairs.values()])) if pairs else None,
        "typical_before": float(np.median(befores)) if befores else None,
    }
