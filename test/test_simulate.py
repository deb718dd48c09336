"""The simulator's settings, its files and its command."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from geometry_or_tracker.cli import main
from geometry_or_tracker.geometry import InputError, lens, read_rig, rig_to_dict, rigid
from geometry_or_tracker.recordings import open_recording, read_queries
from geometry_or_tracker.simulate import Simulation, SimulationSettings

TINY = SimulationSettings(seed=2, cameras=2, width=128, frames=4, tracks=12)


def degrees_between(a, b):
    rotation = a.room_from_camera[:3, :3].T @ b.room_from_camera[:3, :3]
    return float(rigid.rotation_angle(torch.tensor(rotation)).rad2deg())


def test_frames_are_the_same_in_any_order(simulation, frame_sets):
    again = Simulation(simulation.settings)
    for index in (7, 0, 7):
        for name, view in again.frame(index).views.items():
            assert np.array_equal(view.color, frame_sets[index].views[name].color)
            assert np.array_equal(view.depth, frame_sets[index].views[name].depth)
    assert all(np.array_equal(values, simulation.truth()[name]) for name, values in again.truth().items())


def test_the_frame_rate_only_samples_the_motion():
    slow, fast = Simulation(replace(TINY, fps=1)), Simulation(replace(TINY, fps=30, frames=91))
    assert np.array_equal(slow.exact_depth(3, "cam0"), fast.exact_depth(90, "cam0"))
    assert slow.stamps_ns[3] == fast.stamps_ns[90] == slow.stamps_ns[0] + 3 * 10**9


def test_seeds_differ_in_room_look_and_lens():
    sims = [Simulation(replace(TINY, seed=seed, cameras=1)) for seed in range(6)]
    cameras = [sim.true_rig.cameras["cam0"] for sim in sims]
    colors = np.array([sim.frame(0).views["cam0"].color.mean((0, 1)) for sim in sims])
    assert np.ptp(colors[:, 0] - colors[:, 2]) > 15
    assert colors.min() > 70
    assert np.ptp([sim.scene.room.reach.sum() for sim in sims]) > 0.5
    assert np.ptp([camera.K[0, 0] for camera in cameras]) > 8
    for camera in cameras:
        assert camera.dist.all()
        assert camera.rays(lens.pixel_grid(camera.height, camera.width)).isfinite().all()


@pytest.mark.parametrize(("hints", "least", "most"), [("true", 0, 1e-6), ("drift", 1, 4), ("broken", 25, 180)])
def test_hints_say_how_wrong_the_given_poses_are(hints, least, most):
    sim = Simulation(replace(TINY, cameras=5, hints=hints))
    errors = [degrees_between(camera, sim.true_rig.cameras[name]) for name, camera in sim.given_rig.cameras.items()]
    assert least <= max(errors) <= most
    assert min(errors) <= 4


def test_no_hints_give_no_poses_for_the_same_pictures():
    sim = Simulation(replace(TINY, hints="none"))
    assert not sim.given_rig.placed
    assert np.array_equal(sim.frame(1).views["cam1"].depth, Simulation(TINY).frame(1).views["cam1"].depth)


def test_a_frozen_scene_is_still_but_noisy():
    sim = Simulation(replace(TINY, frozen=True))
    assert not np.ptp(sim.truth()["xyz"], axis=0).any()
    first, last = (sim.frame(index).views["cam0"] for index in (0, 3))
    assert 0.5 < np.abs(first.color.astype(int) - last.color).mean() < 5
    assert (first.depth != last.depth).mean() > 0.5


def test_the_light_changes_at_its_time():
    plain, dimmed = Simulation(replace(TINY, fps=1)), Simulation(replace(TINY, fps=1, light_change_at=2))
    after, before = ([sim.frame(index).views["cam0"] for sim in (plain, dimmed)] for index in (2, 1))
    assert np.array_equal(before[0].color, before[1].color)
    assert after[1].color.mean() < 0.8 * after[0].color.mean()
    assert np.array_equal(after[0].depth, after[1].depth)


def test_a_knock_turns_one_camera_and_the_truth_follows(tmp_path):
    sim = Simulation(replace(TINY, fps=1, frozen=True, knock_at=2, knock_camera=1, knock_degrees=5))
    before, after = sim.true_rig_at(1).cameras, sim.true_rig_at(2).cameras
    assert [degrees_between(before[name], after[name]) for name in before] == pytest.approx([0, 5], abs=1e-6)
    assert [np.array_equal(sim.exact_depth(1, name), sim.exact_depth(2, name)) for name in before] == [True, False]
    late = [(q.at, p.at) for q, p in zip(sim.pixel_queries(), sim.queries(), strict=True) if q.frame == 2]
    for pixel, point in late:
        camera = after[pixel.camera]
        local = rigid.transform(rigid.invert(torch.tensor(camera.room_from_camera)), torch.tensor([point]).double())
        assert camera.project(local)[0].tolist() == pytest.approx([pixel.u, pixel.v], abs=0.01)
    sim.write(tmp_path)
    assert rig_to_dict(read_rig(tmp_path / "truth" / "rig_after_knock.json")) == rig_to_dict(sim.true_rig_at(3))


def test_the_written_folder_holds_the_simulation(simulation, frame_sets, scene_folder):
    recording = open_recording(scene_folder)
    assert rig_to_dict(recording.rig) == rig_to_dict(simulation.given_rig)
    assert recording.stamps_ns == simulation.stamps_ns
    for name, view in next(iter(recording.frames([5]))).views.items():
        assert view.depth == pytest.approx(frame_sets[5].views[name].depth, abs=1e-6)
        assert np.abs(view.color.astype(int) - frame_sets[5].views[name].color).mean() < 4
    assert read_queries(scene_folder / "queries.csv") == simulation.pixel_queries()
    assert rig_to_dict(read_rig(scene_folder / "truth" / "rig.json")) == rig_to_dict(simulation.true_rig)
    with np.load(scene_folder / "truth" / "tracks.npz") as stored:
        assert all(np.array_equal(stored[name], values) for name, values in simulation.truth().items())


@pytest.mark.parametrize(
    "change", [{"tracks": 0}, {"frames": 1}, {"cameras": 16, "width": 64}, {"height": 72}], ids=str
)
def test_extreme_settings_are_written(change, tmp_path):
    settings = replace(TINY, **change)
    Simulation(settings).write(tmp_path)
    assert len(open_recording(tmp_path)) == settings.frames
    with np.load(tmp_path / "truth" / "tracks.npz") as stored:
        assert stored["xyz"].shape == (settings.frames, settings.tracks, 3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"knock_camera": 2}, "knock_camera"), ({"height": 9}, "height"), ({"tracks": 20_000}, "fewer")],
)
def test_impossible_settings_are_refused_and_leave_nothing(change, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        Simulation(replace(TINY, **change)).write(tmp_path / "room")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_once_and_never_over_files(tmp_path, capsys):
    arguments = [
        "simulate",
        "--frames",
        "2",
        "--cameras",
        "1",
        "--width",
        "96",
        "--tracks",
        "5",
        "--out",
        str(tmp_path),
    ]
    assert main(arguments) == 0
    written = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert len(read_queries(tmp_path / "queries.csv")) == 5
    assert main([*arguments, "--seed", "9"]) != 0
    assert "already exists" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == written
