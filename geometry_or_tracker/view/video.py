"""Pictures as an MP4 that browsers and common players open, or as a GIF."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..geometry import InputError
from ..geometry.errors import refuse_unknown
from ..geometry.files import replacing
from ..recordings import Recording
from ..recordings.recording import Counted, uncounted
from ..recordings.track_reader import StoredTracks
from .drawing import Picture
from .film import Film
from .playback import Playback

WIDTH = 1440
MOST_GIF_FRAMES = 300  # they are all held in memory, to choose one palette
SUFFIXES = (".mp4", ".gif")
_NOISE = 20  # grey levels
_TICK = Fraction(1, 3000)  # seconds
_POINTS = 250_000


def check_video(path: Path, frames: int = 0) -> None:
    """Refuse a file that could not be written, before any work."""
    refuse_unknown([path.suffix.lower()], SUFFIXES, "video suffix")
    if path.suffix.lower() == ".gif" and frames > MOST_GIF_FRAMES:
        raise InputError(f"a GIF holds at most {MOST_GIF_FRAMES} frames, not {frames}; choose fewer, or write an .mp4")


def write_video(path: Path, recording: Recording, tracks: StoredTracks, progress: Counted = uncounted) -> None:
    """Every instant of `tracks`."""
    film_playback(path, Playback(recording, tracks), Film(recording.rig, WIDTH), progress)


def film_playback(path: Path, playback: Playback, film: Film, progress: Counted = uncounted) -> None:
    """In the format of the path's suffix. Each picture keeps its capture time, so gaps last as long as they did."""
    import av

    check_video(path, len(playback))
    is_gif = path.suffix.lower() == ".gif"
    frames = _frames(playback, film, progress, steady=is_gif)
    options = {} if is_gif else {"movflags": "+faststart"}  # the index first, so that a browser can start at once
    with replacing(path) as draft, av.open(str(draft.absolute()), "w", "gif" if is_gif else "mp4", options) as file:
        rate = Fraction(1 / playback.period).limit_denominator(1001)
        stream: Any = file.add_stream("gif" if is_gif else "libx264", rate)
        codec = stream.codec_context
        (codec.width, codec.height), codec.time_base = film.size, _TICK
        if is_gif:
            codec.pix_fmt, frames = "pal8", _with_palette(frames, film.size)
        else:  # swscale converts by BT.601, and players guess BT.709 for a large picture unless told
            codec.pix_fmt = "yuv420p"
            codec.options = {"crf": "20", "preset": "veryfast", "bf": "0", "x264-params": "colormatrix=smpte170m"}
        for frame in frames:
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def _frames(playback: Playback, film: Film, progress: Counted, steady: bool) -> Iterator[Any]:
    import av

    scenes = playback.scenes(_POINTS, max(film.cell[0], 320))
    shown, elapsed, last, period = None, 0.0, None, playback.period
    for scene in progress(scenes, "filming", len(playback)):
        shown = _steadied(shown, film.draw(scene)) if steady and shown is not None else film.draw(scene)
        if last is not None:
            elapsed += max(scene.seconds - last, 2 * float(_TICK)) if scene.seconds > last else period
        frame, last = av.VideoFrame.from_ndarray(shown, "rgb24"), scene.seconds
        frame.pts, frame.time_base = round(elapsed / _TICK), _TICK
        yield frame


def _with_palette(frames: Iterable[Any], size: tuple[int, int]) -> Iterator[Any]:
    """In the 256 colours that suit them all."""
    import av.filter

    graph = av.filter.Graph()
    source = graph.add_buffer(width=size[0], height=size[1], format=av.VideoFormat("rgb24"), time_base=_TICK)
    split, choose, use = graph.add("split"), graph.add("palettegen"), graph.add("paletteuse", "dither=none")
    source.link_to(split)
    split.link_to(use)
    split.link_to(choose, 1)
    choose.link_to(use, 0, 1)
    use.link_to(graph.add("buffersink"))
    graph.configure()
    for frame in frames:
        graph.push(frame)
    graph.push(None)
    with suppress(EOFError):
        while True:
            yield graph.pull()


def _steadied(shown: Picture, picture: Picture) -> Picture:
    """A GIF stores only the pixels that change, so those that noise alone has changed keep their colour."""
    change = cv2.absdiff(picture, shown).max(-1)
    near_motion = cv2.dilate(change, np.ones((7, 7), np.uint8)) > _NOISE  # or faint ghosts of trails would stay
    return np.where((near_motion & (change > _NOISE / 4))[..., None], picture, shown)
