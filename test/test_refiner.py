"""The learned refiner: what its design promises, and that training sees what streaming does."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.spatial import cKDTree

from geometry_or_tracker.evaluate import score_tracks
from geometry_or_tracker.geometry import rigid
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.track import Tracker, TrackerSettings
from geometry_or_tracker.track.learned import Observation, refine, refiner

TRAINING = Path(__file__).parents[1] / "training"


@pytest.fixture(scope="module")
def clouds(simulation, frame_sets):
    lifter = Lifter(simulation.true_rig, device="cpu")
    return [lifter.step(frames) for frames in frame_sets]


@pytest.fixture(scope="module")
def steps(simulation, clouds):
    """Each step's observation, the roster before it, and the refiner's answer, for the tracks of the first frame."""
    tracker, steps = Tracker(simulation.true_rig, device="cpu"), []

    def noting(seen, roster):
        before = roster.take(torch.arange(len(roster)))
        steps.append((seen, before, refine(seen, roster)))
        return steps[-1][2]

    tracker.refiner = noting
    tracker.add([query for query in simulation.queries() if query.frame == 0])
    for cloud in clouds:
        tracker.step(cloud)
    return steps


def test_it_improves_on_the_geometric_tracker(simulation, clouds):
    truth, figures = simulation.truth(), []
    for refined in (False, True):
        tracker = Tracker(simulation.true_rig, TrackerSettings(refine=refined))
        tracker.add(simulation.queries())
        xyz, visibility = np.full(truth["xyz"].shape, np.nan), np.zeros(truth["visible"].shape)
        for frame, cloud in enumerate(clouds):
            [tracks] = tracker.step(cloud)
            xyz[frame, tracks.ids], visibility[frame, tracks.ids] = tracks.positions, tracks.visibility
        figures.append(score_tracks(xyz, visibility, truth))
    assert figures[1]["AJ_tight"] > figures[0]["AJ_tight"]
    assert figures[1]["MTE_cm"] < figures[0]["MTE_cm"]


def test_the_finest_scale_holds_the_nearest_points(steps, clouds):
    seen, xyz = steps[-1][0], clouds[-1].xyz.flatten(0, 2)
    true = cKDTree(xyz[xyz[:, 0].isfinite()]).query(seen.position, 3)[0]
    found = seen.points[:, 0, :3, :3].norm(dim=-1).numpy()
    assert np.mean(abs(found - true)[true < 0.02] < 1e-4) > 0.8


@torch.inference_mode()
def test_corrections_turn_with_the_room(steps):
    seen, roster, (shift, visibility) = steps[-1]
    turn = rigid.rotation_from_vector(torch.tensor([0.7, -1.9, 0.4]))
    points = torch.cat([seen.points[..., :3] @ turn.T, seen.points[..., 3:6] @ turn.T, seen.points[..., 6:]], -1)
    moved = seen._replace(
        position=seen.position @ turn.T + 3,
        rotation=turn @ seen.rotation,
        directions=seen.directions @ turn.T,
        points=points,
        sight=seen.sight.flip(1),
    )
    turned, same = refine(moved, roster.take(torch.arange(len(roster))))
    assert shift.norm(dim=1).mean() > 1e-3
    np.testing.assert_allclose(turned, shift @ turn.T, atol=2e-5)
    np.testing.assert_allclose(same, visibility, atol=1e-3)


@torch.inference_mode()
def test_a_whole_clip_gives_what_streaming_does(steps, monkeypatch):
    monkeypatch.syspath_prepend(TRAINING)
    from clips import predict

    clip = {name: torch.stack([getattr(step[0], name) for step in steps])[None] for name in Observation._fields}
    clip["steps"] = torch.stack([step[1].steps for step in steps])[None]
    shift, odds, _ = predict(refiner._network(torch.device("cpu")), clip)
    np.testing.assert_allclose(shift[0], torch.stack([step[2][0] for step in steps]), atol=1e-5)
    visibility = refiner.tempered(Observation._make(clip[name] for name in Observation._fields), odds)
    np.testing.assert_allclose(visibility[0], torch.stack([step[2][1] for step in steps]), atol=1e-3)


def test_training_learns_and_resumes_exactly(scene_folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TRAINING)
    import train

    (tmp_path / "room-1").symlink_to(scene_folder)
    rooms, cpu = [load_file(train.collected(1, tmp_path))] * 2, torch.device("cpu")
    monkeypatch.setattr(train, "HELD_OUT", 1)
    monkeypatch.setattr(train, "SAVE_EVERY", 8)
    whole, batch = train.train(rooms, 12, 0, tmp_path / "whole.pt", cpu), train.batch

    def interrupted(*arguments):
        if (tmp_path / "parts.pt").exists():
            raise KeyboardInterrupt
        return batch(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "batch", interrupted)
        train.train(rooms, 12, 0, tmp_path / "parts.pt", cpu)
    resumed = train.train(rooms, 12, 0, tmp_path / "parts.pt", cpu)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-3, rtol=0)
    clips = batch(rooms, np.random.default_rng(99))
    assert train.loss_of(whole, clips) < train.loss_of(train.Network(), clips)


def test_the_gpu_benchmark_needs_few_packages():
    absent = "tqdm rosbags av simplejpeg rerun ray yaml psutil rclpy"
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent.split()})); runpy.run_path('gpu.py')"
    subprocess.run([sys.executable, "-c", script], cwd=TRAINING.with_name("benchmarks"), check=True)
