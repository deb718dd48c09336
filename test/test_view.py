"""Pictures of tracks, and the `view` command."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from made_up import tracks_at, write_log

from geometry_or_tracker.cli import main
from geometry_or_tracker.geometry import MAX_CAMERAS, Camera, FrameSet, Quality, Rig, View, write_rig
from geometry_or_tracker.recordings import open_recording, write_frames
from geometry_or_tracker.recordings.track_reader import read_tracks
from geometry_or_tracker.view import rerun_file, video
from geometry_or_tracker.view.film import Film
from geometry_or_tracker.view.palette import BACKGROUND, Health, captioned_rows
from geometry_or_tracker.view.playback import Playback
from geometry_or_tracker.view.viewpoint import Viewpoint

CAMERA = Camera(64, 48, [[40, 0, 31.5], [0, 40, 23.5], [0, 0, 1]], room_from_camera=np.eye(4))
RIG = Rig({"a": CAMERA, "b c": replace(CAMERA, room_from_camera=None)}, fps=10, revision=1)
WALL = View(np.full((48, 64, 3), 60, np.uint8), np.full((48, 64), 2, np.float32))
SECONDS = [0, 0.1, 0.2, 0.3, 1.0]


def view(words):
    return main(["view", *words.split()])


def colourful(picture):
    return np.ptp(picture, axis=-1) > 40


@pytest.fixture(autouse=True)
def room(tmp_path, monkeypatch):
    """A grey wall, a track that crosses it, one behind it, a lost one and one behind the camera."""
    monkeypatch.chdir(tmp_path)
    instants = [
        tracks_at(t, [[t - 0.5, 0.5, 2], [t, -1, 4], [0, 0, 2], [0, 0, -1]], states=[0, 1, 2, 0], labels="abcd")
        for t in SECONDS
    ]
    sets = [FrameSet(tracks.stamp_ns, {"a": WALL, "b c": WALL}) for tracks in instants]
    del sets[2].views["a"]
    write_frames("room", RIG, sets)
    write_log("t.sqlite", [RIG], instants)


def scenes(log="t.sqlite"):
    return list(Playback(open_recording("room"), read_tracks(log)).scenes(3000))


def test_tracks_are_drawn_where_they_project_and_only_in_cameras_that_see_them():
    film = Film(RIG, 1926)
    ink = colourful(film.draw(scenes()[-1]))[1:481, -641:-1]  # the tile of `a`, 10 times its size
    assert ink[335:345, 225:415].any(0).all()
    assert not ink[:330].any() and not ink[350:].any() and not ink[:, 430:].any()


def test_hidden_tracks_are_dimmed_and_lost_ones_left_out():
    trails = scenes()[-1].trails
    assert trails.names == ["#0 a", "#1 b", "#3 d"] and trails.xyz.shape == (5, 3, 3)
    np.testing.assert_allclose(trails.colors[1] / trails.colors[0], 0.45, atol=0.02)


def test_each_frame_is_shown_with_its_own_calibration_and_no_trail_joins_two():
    moved = replace(RIG, revision=2, cameras={"a": replace(CAMERA, room_from_camera=np.eye(4) + np.eye(4, k=3))})
    write_log("two.sqlite", [RIG, moved], [tracks_at(t, [[0, 0, 2]], 1 + (t > 0.15)) for t in SECONDS])
    shown = scenes("two.sqlite")
    assert [len(scene.trails.xyz) for scene in shown] == [1, 2, 1, 2, 3]
    middles = [np.nanmedian(scene.cloud.xyz[..., 0]) for scene in (shown[0], shown[-1])]
    assert middles == pytest.approx([0, 1], abs=0.05)


def test_the_onlooker_sees_the_nearest_surface_and_through_the_back_of_one():
    cloud = scenes()[0].cloud
    both = replace(cloud, **{name: np.concatenate([values] * 2) for name, values in vars(cloud).items()})
    both.xyz[1] *= 0.5
    colors = np.zeros_like(both.rgb) + np.uint8([[[255, 0, 0]], [[0, 0, 255]]])
    front = Viewpoint((64, 48), np.zeros(3), np.eye(3), 40, np.array([32, 24]))
    back = replace(front, eye=np.array([0, 0, 4.0]), axes=np.diag([-1.0, 1, -1]))
    assert (front.paint(both, colors, 0)[10:40, 10:50] == (0, 0, 255)).all()
    assert (back.paint(both, colors, 0) == BACKGROUND).all()


@pytest.mark.parametrize("count", range(1, MAX_CAMERAS + 1))
def test_every_camera_has_a_tile(count):
    rig = Rig({f"cam{number}": CAMERA for number in range(count)})
    red = {name: replace(WALL, color=np.full((48, 64, 3), (200, 0, 0), np.uint8)) for name in rig.cameras}
    scene = next(Playback(open_recording("room")).scenes(3000))
    film = Film(rig, 801)
    picture = film.draw(replace(scene, rig=rig, frames=FrameSet(1, red)))
    assert picture.shape[1::-1] == film.size and max(film.size) <= 801 and not np.mod(film.size, 2).any()
    assert colourful(picture).sum() / np.prod(film.cell) == pytest.approx(count, rel=0.15)


def test_health_follows_the_quality():
    qualities = [Quality(0.9, 0.01, 0.5), Quality(0.5, 0.01, 0.5), Quality(0.2, 0.01, 0.5), Quality(), None]
    healths = [Health.of(replace(CAMERA, quality=quality)).words for quality in qualities]
    assert healths == ["good", "fair", "poor", "unchecked", "unchecked"]
    assert Health.of(RIG.cameras["b c"]) is Health.NOT_PLACED


def test_a_label_is_written_once_a_body_or_else_once():
    few = tracks_at(0, np.zeros((4, 3)), labels=["hand", "hand", "hand", ""], body_ids=[0, 0, 1, 1])
    many = tracks_at(0, np.zeros((60, 3)), labels=["hand", "foot"] * 30, body_ids=range(60))
    assert captioned_rows(few, np.arange(4)) == [0, 2] and captioned_rows(many, np.arange(60)) == [0, 1]


def test_the_mp4_is_what_browsers_play_and_keeps_time_and_colour():
    assert view("room t.sqlite --width 480 --out a:b.mp4") == 0
    raw = Path("a:b.mp4").read_bytes()
    assert raw.index(b"moov") < raw.index(b"mdat")
    with av.open(str(Path("a:b.mp4").absolute())) as file:
        frames, codec = list(file.decode(video=0)), file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert [frame.time for frame in frames] == pytest.approx(SECONDS)
    assert np.median(frames[0].to_ndarray(format="rgb24")[-20:, :20], (0, 1)) == pytest.approx(BACKGROUND, abs=4)


def test_a_gif_of_a_stretch():
    assert view("room t.sqlite --width 320 --first 1 --every 2 --out a.gif") == 0
    with av.open("a.gif") as file:
        frames = list(file.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.2])
    assert colourful(frames[-1].to_ndarray(format="rgb24")).any()


@pytest.mark.parametrize("tracks", ["t.sqlite", ""])
def test_rerun_reads_the_rrd(tracks):
    assert view(f"room {tracks} --out a.rrd") == 0
    command = [sys.executable, "-m", "rerun_cli", "rrd", "print", "a.rrd"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for entity in ("room/cloud", "room/cameras/frusta", "room/tracks/trails", "cameras/a/color", r"b\ c/color"):
        assert entity in listing


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("t.sqlite", "no display"),
        ("t.sqlite --out a.avi", "unknown suffix"),
        ("t.sqlite --out a.rrd", "at most 3 frames, not 5"),
        ("t.sqlite --out a.gif", "at most 3 frames, not 5"),
        ("t.sqlite --rig blind.json --out a.mp4", "leave out --rig"),
        ("--rig blind.json --out a.mp4", "no camera has a pose"),
        ("--first 5 --out a.mp4", "has 0 to 4"),
        ("--every 0 --out a.mp4", "at least 1"),
        ("--width 10 --out a.mp4", "--width must be"),
        ("later.sqlite --out a.mp4", "no images from the time of frame 0"),
        ("elsewhere.sqlite --out a.mp4", "from the cameras door"),
        ("blind.json --out a.mp4", "not an npz"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(monkeypatch, capsys, words, cause):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(rerun_file, "MOST_FRAMES", 3)
    monkeypatch.setattr(video, "MOST_GIF_FRAMES", 3)
    write_rig("blind.json", Rig(dict.fromkeys(RIG.cameras, RIG.cameras["b c"])))
    write_log("later.sqlite", [RIG], [tracks_at(60, [[0, 0, 1]])])
    write_log("elsewhere.sqlite", [Rig({"door": CAMERA}, revision=1)], [tracks_at(0, [[0, 0, 1]])])
    before = set(Path().iterdir())
    assert view(f"room {words}") == 1
    assert cause in capsys.readouterr().err and set(Path().iterdir()) == before


def test_without_rerun_the_error_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rerun", None)
    assert view("room --out a.rrd") == 1
    assert "pip install rerun-sdk" in capsys.readouterr().err
