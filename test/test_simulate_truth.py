"""The simulator's truth agrees with its pictures, and its sensor faults are the ones that the true rig describes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial.distance import pdist

from geometry_or_tracker.geometry import DepthCorrection, lens, rigid
from geometry_or_tracker.simulate import Simulation
from geometry_or_tracker.simulate.raycast import PixelRays, unblocked
from geometry_or_tracker.simulate.shapes import Builder, Material


def in_camera(camera, points):
    return rigid.transform(rigid.invert(torch.tensor(camera.room_from_camera)), torch.tensor(points).double())


def corrected(camera, view):
    pixels = lens.pixel_grid(camera.height, camera.width)
    return camera.depth_at(pixels, torch.from_numpy(view.depth)).reshape(view.depth.shape).numpy()


def test_pixel_queries_lift_to_the_true_points(simulation, frame_sets):
    truth = simulation.truth()
    for index, (query, point) in enumerate(zip(simulation.pixel_queries(), simulation.queries(), strict=True)):
        camera = simulation.true_rig.cameras[query.at.camera]
        pixel = torch.tensor([[query.at.u, query.at.v]]).double()
        true = in_camera(camera, truth["xyz"][query.frame, index][None])
        exact = simulation.exact_depth(query.frame, query.at.camera)[int(query.at.v), int(query.at.u)]
        measured = camera.depth_at(pixel, torch.from_numpy(frame_sets[query.frame].views[query.at.camera].depth))
        assert (camera.rays(pixel) * float(exact) - true).norm() < 1e-4
        assert abs(measured - true[0, 2]) < 0.03
        assert point.at == pytest.approx(truth["xyz"][query.frame, index], abs=1e-5)
        assert (
            (query.frame, query.label) == (point.frame, point.label) == (truth["start"][index], truth["labels"][index])
        )


def test_tracks_start_visible_move_and_cover_the_kinds_of_part(simulation):
    truth = simulation.truth()
    assert truth["xyz"].shape == (12, 64, 3)
    assert truth["visible"][truth["start"], np.arange(64)].all()
    assert 0 < (truth["start"] > 0).sum() < 32
    assert {"trunk", "hand", "head", "arm", "leg"} <= set(truth["labels"])
    travelled = np.linalg.norm(truth["xyz"][-1] - truth["xyz"][0], axis=1)
    assert np.median(travelled) > 0.1


def test_points_of_a_rigid_body_keep_their_distances(simulation):
    truth = Simulation(replace(simulation.settings, fps=1, tracks=300)).truth()
    trolley = truth["labels"] == "trolley"
    assert trolley.sum() > 5
    assert set(truth["body_ids"][trolley]) == {simulation.settings.staff}
    assert np.ptp([pdist(points) for points in truth["xyz"][:, trolley]], axis=0).max() < 1e-5


def test_visibility_matches_the_rendered_depth(simulation):
    sim = Simulation(replace(simulation.settings, fps=1, cameras=1, width=640, tracks=400))
    truth, camera = sim.truth(), sim.true_rig.cameras["cam0"]
    agreed, hidden = [], 0
    for frame, (points, visible) in enumerate(zip(truth["xyz"], truth["visible"], strict=True)):
        local, depth = in_camera(camera, points), sim.exact_depth(frame, "cam0")
        u, v = camera.project(local).nan_to_num(-1).round().long().numpy().T
        inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
        assert not visible[~inside].any()
        u, v, z, visible = u[inside], v[inside], local[inside, 2].numpy(), visible[inside]
        near, far = minimum_filter(depth, 3)[v, u], maximum_filter(depth, 3)[v, u]
        agreed += list(np.where(visible, (z > near - 0.01) & (z < far + 0.01), z > near))
        hidden += (~visible).sum()
    assert hidden > 300
    assert np.mean(agreed) > 0.995


def test_each_cameras_visibility_matches_its_own_depth(simulation):
    truth = simulation.truth()
    assert np.array_equal(truth["seen_by"].any(2), truth["visible"])
    for view, (name, camera) in enumerate(simulation.true_rig.cameras.items()):
        local = in_camera(camera, truth["xyz"][-1])[truth["seen_by"][-1, :, view]]
        u, v = camera.project(local).round().long().numpy().T
        assert np.mean(local[:, 2].numpy() < maximum_filter(simulation.exact_depth(11, name), 3)[v, u] + 0.01) > 0.9


def test_hand_worked_depths(simulation):
    camera = replace(
        simulation.true_rig.cameras["cam0"],
        K=[[200, 0, 160], [0, 200, 120], [0, 0, 1]],
        dist=[],
        room_from_camera=np.eye(4),
    )
    b, grey = Builder(), Material(0.5)
    b.box((0, 0, 6), (9, 9, 1), grey)
    b.ball((0, 0, 3), (0.2, 0.3, 0.5), grey)
    b.tube((1, 0, 2), (1, 0, 3), 0.1, grey)  # seen on its cap
    b.tube((-1, -1, 2), (-1, 1, 2), 0.1, grey, flare=3)  # 0.2 thick where the ray crosses its axis
    depth, seen = PixelRays(camera).cast(b.parts())
    assert seen[120, [5, 160, 260, 60]].tolist() == [0, 1, 2, 3]
    assert depth[120, [5, 160, 260, 60]] == pytest.approx([5, 2.5, 2, 2 - 0.2 / np.hypot(1, 0.5)], abs=1e-4)


def test_screen_bounds_lose_no_part(simulation):
    """Lines of sight, which are culled in another way, end where the picture does."""
    parts = simulation.scene.room.parts + simulation.scene.moving(0)
    for name, camera in simulation.true_rig.cameras.items():
        rays, depth = PixelRays(camera), simulation.exact_depth(0, name)
        assert np.isfinite(depth).all()
        points = rays.points(depth, np.arange(0, depth.size, 13)).T.astype(float)
        assert unblocked(parts, rays.origin, points).mean() > 0.999
        assert unblocked(parts, rays.origin, points + 0.002 * (points - rays.origin)).mean() < 0.001


def test_the_true_correction_undoes_the_depth_bias(simulation):
    sim = Simulation(replace(simulation.settings, noise=0, width=640))
    assert np.mean([camera.depth.scale for camera in sim.true_rig.cameras.values()]) == pytest.approx(1)
    for name, view in sim.frame(0).views.items():
        camera, exact = sim.true_rig.cameras[name], sim.exact_depth(0, name)
        # Reading the correction's formula between pixels leaves only the rounding to millimetres.
        centre = torch.tensor([camera.width - 1, camera.height - 1]) / 2
        source = camera.depth.zoom * (lens.pixel_grid(*exact.shape) - centre) + torch.tensor(camera.depth.shift)
        grid = (source / centre).reshape(1, *exact.shape, 2)
        read = torch.nn.functional.grid_sample(torch.tensor(view.depth)[None, None], grid, align_corners=True)[0, 0]
        valid = minimum_filter(view.depth, 9) > 0
        assert np.median(np.abs(camera.depth.metres(read).numpy() - exact)[valid]) < 4e-4
        raw = corrected(replace(camera, depth=DepthCorrection()), view)
        assert np.median(np.abs(raw - exact)[valid]) > 2e-3


def test_depth_has_holes_flying_pixels_and_noise_that_grows_with_range(simulation, frame_sets):
    for name, view in frame_sets[0].views.items():
        exact, depth = simulation.exact_depth(0, name), corrected(simulation.true_rig.cameras[name], view)
        error, valid = np.abs(depth - exact), depth > 0
        assert 0.75 < valid.mean() < 0.99
        assert not view.depth[0, 0]
        assert np.median(error[valid & (exact < 3)]) < np.median(error[valid & (exact > 5)]) < 0.025
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(exact, 2, "edge"), (5, 5))
        assert (valid & (np.abs(windows - depth[..., None, None]).min((2, 3)) > 0.1)).sum() > 10


def test_a_pattern_moves_with_its_part(simulation):
    sim = Simulation(replace(simulation.settings, noise=0, cameras=2, width=640, tracks=1500))
    truth, camera, greys = sim.truth(), sim.true_rig.cameras["cam0"], []
    mine = np.array([query.at.camera == "cam0" and query.frame == 0 for query in sim.pixel_queries()])
    moved = np.linalg.norm(truth["xyz"][2] - truth["xyz"][0], axis=1) > 0.04
    chosen = mine & moved & (truth["labels"] == "trunk")
    for frame in (0, 2):
        u, v = camera.project(in_camera(camera, truth["xyz"][frame, chosen])).round().long().numpy().T
        greys.append(sim.frame(frame).views["cam0"].color[v.clip(0, 479), u.clip(0, 639)].mean(1))
    assert chosen.sum() > 20
    assert np.median(np.abs(greys[1] - greys[0])) < 0.4 * np.median(np.abs(greys[1] - np.roll(greys[0], 1)))
