"""A playback as a recording for the Rerun viewer. Only this module needs the `view` extra."""

from pathlib import Path

import cv2
import numpy as np
import rerun as rr
import rerun.blueprint as rrb
from numpy.typing import NDArray

from ..geometry import Camera, InputError, Rig
from ..geometry.files import replacing
from ..recordings.recording import Counted, uncounted
from .clouds import upward
from .drawing import trail_starts
from .palette import BACKGROUND, Health
from .playback import Playback, Scene
from .shapes import frustum, frustum_length
from .viewpoint import Viewpoint

MOST_FRAMES = 1800  # the viewer holds them all in memory, at about 2 MB each
_POINTS = 90_000


def write_rrd(path: Path, playback: Playback, progress: Counted = uncounted) -> None:
    """The room in 3D and each camera's image, on the timelines `time` and `frame`."""
    if len(playback) > MOST_FRAMES:
        raise InputError(
            f"Rerun is given at most {MOST_FRAMES} frames, not {len(playback)}; "
            "choose a stretch with --first and --last, or thin them out with --every"
        )
    with replacing(path) as draft:
        stream, rig = rr.RecordingStream("geometry_or_tracker"), None
        stream.save(draft)
        try:
            for scene in progress(playback.scenes(_POINTS), "converting", len(playback)):
                stream.set_time("time", duration=scene.seconds)
                stream.set_time("frame", sequence=scene.frame)
                if rig is None:
                    onlooker = Viewpoint.framing(scene.rig, scene.cloud, (4, 3))
                    stream.send_blueprint(_layout(scene, onlooker))
                if scene.rig is not rig:
                    _log_rig(stream, rig := scene.rig)
                _log_room(stream, scene, onlooker.ceiling)
                for name in rig.cameras:
                    _log_image(stream, scene, name)
            stream.flush()
        finally:
            stream.disconnect()


def _layout(scene: Scene, onlooker: Viewpoint) -> rrb.Blueprint:
    target = np.nanmedian(scene.cloud.xyz, (0, 1)) if scene.cloud.measured.any() else onlooker.eye + onlooker.axes[2]
    eye = rrb.EyeControls3D(
        position=target + 0.7 * (onlooker.eye - target), look_target=target, eye_up=upward(scene.rig, scene.cloud)
    )
    room = rrb.Spatial3DView(
        name="room",
        origin="room",
        background=BACKGROUND,
        line_grid=False,
        eye_controls=eye,
        overrides={"room/ceiling": rrb.EntityBehavior(visible=False)},
    )
    images = rrb.Grid(*(_image_view(name, camera) for name, camera in scene.rig.cameras.items()))
    timeline = rrb.TimePanel(state="collapsed", timeline="time")
    return rrb.Blueprint(rrb.Horizontal(room, images, column_shares=[3, 2]), timeline, collapse_panels=True)


def _image_view(name: str, camera: Camera) -> rrb.Spatial2DView:
    bounds = rrb.VisualBounds2D(x_range=[0, camera.width], y_range=[0, camera.height])
    return rrb.Spatial2DView(name=name, origin=_images(name), visual_bounds=bounds)


def _images(name: str) -> str:
    """Apart from the room, since Rerun's pinhole would ignore the lens's distortion."""
    return f"cameras/{rr.escape_entity_path_part(name)}"


def _log_rig(stream: rr.RecordingStream, rig: Rig) -> None:
    healths = [Health.of(camera) for camera in rig.placed.values()]
    length = frustum_length(rig.placed.values())
    lines = np.stack([frustum(camera, length) for camera in rig.placed.values()]).astype(np.float32)
    colors = np.array([health.value for health in healths], np.uint8)
    edges = rr.LineStrips3D(lines.reshape(-1, 2, 3), colors=colors.repeat(lines.shape[1], 0), radii=-1.0)
    names = [f"{name}: {health.words}" for name, health in zip(rig.placed, healths, strict=True)]
    stream.log("room/cameras/frusta", edges)
    stream.log("room/cameras/names", rr.Points3D(lines[:, 0, 0], colors=colors, labels=names, show_labels=True))


def _log_room(stream: rr.RecordingStream, scene: Scene, ceiling: float) -> None:
    """Negative radii are in points on the screen."""
    cloud, trails, columns = scene.cloud, scene.trails, list(scene.trails.captions)
    for name, part in (("cloud", cloud.xyz[..., 2] < ceiling), ("ceiling", cloud.xyz[..., 2] >= ceiling)):
        points = rr.Points3D(cloud.xyz[part], colors=cloud.rgb[part], radii=-1.8, point_shading="Flat")
        stream.log(f"room/{name}", points)
    heads = rr.Points3D(trails.xyz[-1], colors=trails.colors, radii=-3.5, labels=trails.names, show_labels=False)
    stream.log("room/tracks/heads", heads)
    stream.log("room/tracks/trails", rr.LineStrips3D(_strips(trails.xyz), colors=trails.colors, radii=-0.7))
    labels = list(trails.captions.values())
    captions = rr.Points3D(trails.xyz[-1, columns], colors=trails.colors[columns], labels=labels, show_labels=True)
    stream.log("room/tracks/labels", captions)


def _log_image(stream: rr.RecordingStream, scene: Scene, name: str) -> None:
    """At its own size, so that the pixel under the pointer is the u,v of a query."""
    if name not in scene.frames.views or name not in scene.rig.placed:
        for part in ("heads", "trails"):
            stream.log(f"{_images(name)}/tracks/{part}", rr.Clear())
    if name not in scene.frames.views:
        stream.log(f"{_images(name)}/color", rr.Clear())
        return
    bgr = cv2.cvtColor(scene.frames.views[name].color, cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    stream.log(f"{_images(name)}/color", rr.EncodedImage(contents=jpeg, media_type="image/jpeg"))
    if name in scene.rig.placed:
        pixels, seen = scene.trails_in(name)
        shown = np.flatnonzero(seen & np.isfinite(pixels[-1, :, 0]))
        pixels, colors = pixels[:, shown] + 0.5, scene.trails.colors[shown]  # Rerun's pixels start at their corners
        names = [scene.trails.names[column] for column in shown]
        heads = rr.Points2D(pixels[-1], colors=colors, radii=-1.8, labels=names, show_labels=False)
        stream.log(f"{_images(name)}/tracks/heads", heads)
        stream.log(f"{_images(name)}/tracks/trails", rr.LineStrips2D(_strips(pixels), colors=colors, radii=-0.5))


def _strips(trails: NDArray) -> list[NDArray]:
    """Each track's line, from `trails` [T, N, D]."""
    return [trails[start:, column] for column, start in enumerate(trail_starts(trails))]
