"""The lifter against planes and rooms whose geometry is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from geometry_or_tracker.geometry import Camera, DepthCorrection, FrameSet, InputError, Rig, View, rigid
from geometry_or_tracker.geometry.lens import pixel_grid
from geometry_or_tracker.lift import FeatureCloud, Lifter, LifterSettings
from geometry_or_tracker.lift.cloud import NORMAL, TEXTURE, TINT, decode_features

K = np.array([[150.0, 0, 158], [0, 152, 121], [0, 0, 1]])
RATIONAL = [0.55, -2.6, 7e-4, -2e-4, 1.5, 0.43, -2.45, 1.43]


def looking_down(seed, dist=(), **fields):
    """A camera about 2.5 m above the floor, a little tilted."""
    turn = torch.tensor(np.random.default_rng(seed).normal(0, 0.1, 3))
    rotation = rigid.rotation_from_vector(turn) @ torch.diag(torch.tensor([1.0, -1, -1], dtype=torch.float64))
    return Camera(320, 240, K, dist, rigid.compose(rotation, torch.tensor([0.3, -0.2, 2.5])).numpy(), **fields)


def floor_view(camera, step=1):
    """The floor at z = 0, whose red rises with x and green with y, as this camera's faulty sensor would see it."""
    pose, fault = torch.tensor(camera.room_from_camera), camera.depth

    def cast(pixels):
        rays = camera.rays(pixels) @ pose[:3, :3].T
        depth = -pose[2, 3] / rays[:, 2]
        return depth, pose[:3, 3] + rays * depth[:, None]

    color = (128 + 30 * cast(pixel_grid(240, 320, torch.float64))[1]).nan_to_num().clamp(0, 255).round()
    middle = torch.tensor([160.0, 120.0])
    sensed = (pixel_grid(240 // step, 320 // step, torch.float64) + 0.5) * step
    depth = cast((sensed - middle - torch.tensor(fault.shift)) / fault.zoom + middle - 0.5)[0]
    depth = ((depth - fault.offset) / fault.scale).nan_to_num().float()
    return View(color.byte().view(240, 320, 3).numpy(), depth.view(240 // step, -1).numpy())


def lift(camera, view, **settings):
    return Lifter(Rig({"cam": camera}), LifterSettings(**settings)).step(FrameSet(5, {"cam": view}))


def points(cloud):
    return cloud.xyz[cloud.xyz.isfinite().all(-1)].cpu()


@pytest.mark.parametrize("dist", [(), (-0.1, 0.02, 1e-3, -1e-3, 0.0), RATIONAL], ids=["pinhole", "five", "eight"])
@pytest.mark.parametrize("step", [1, 2], ids=["full depth", "half depth"])
def test_a_floor_lifts_to_its_plane_with_its_own_colours(dist, step):
    camera = looking_down(step, dist, depth=DepthCorrection(1.03, -0.04, 1.01, (3.0, -2.0)))
    cloud = lift(camera, floor_view(camera, step), cloud_width=160)
    valid = cloud.xyz.isfinite().all(-1)
    xyz, rgb = cloud.xyz[valid].cpu(), cloud.rgb[valid].cpu()
    assert valid.float().mean() > 0.7
    assert xyz[:, 2].abs().quantile(0.99) < 0.006
    assert ((rgb[:, :2] - 128.0) / 30 - xyz[:, :2]).abs().mean() < 0.015  # under half a pixel
    assert decode_features(cloud.features[valid])[:, NORMAL][:, 2].median() > 0.99


def test_flying_pixels_go_and_thin_things_stay():
    camera = Camera(320, 240, K, room_from_camera=np.eye(4))
    depth = np.full((240, 320), 3.0, np.float32)
    depth[:, :100], depth[:, 100] = 1.0, 2.0  # an edge with a mixed column
    depth[50, 200] = 1.7  # a speck
    depth[100:150, 250] = 1.4  # a rod
    z = points(lift(camera, View(np.zeros((240, 320, 3), np.uint8), depth)))[:, 2].numpy()
    values, counts = np.unique(z.round(3), return_counts=True)
    assert values == pytest.approx([1.0, 1.4, 3.0])
    assert counts[1] == 50


def test_unusable_depth_gives_no_point():
    camera = Camera(320, 240, K, room_from_camera=np.eye(4), depth=DepthCorrection(offset=0.05))
    depth = np.repeat(np.float32([0, np.nan, np.inf, -np.inf, -1, 40, 2, 2]), 30)[:, None].repeat(320, 1)
    z = points(lift(camera, View(np.zeros((240, 320, 3), np.uint8), depth)))[:, 2]
    assert len(z) == 60 * 320
    assert torch.allclose(z, torch.tensor(2.05))


def test_texture_and_tint_survive_a_change_of_exposure(simulation, frame_sets):
    lifter, frames = Lifter(simulation.true_rig), frame_sets[0]
    dimmed = {
        name: replace(view, color=(view.color * 0.6).round().astype(np.uint8)) for name, view in frames.views.items()
    }
    bright, dim = lifter.step(frames), lifter.step(FrameSet(0, dimmed))
    change = (decode_features(bright.features) - decode_features(dim.features))[bright.xyz.isfinite().all(-1)].abs()
    assert change[:, TEXTURE][:, :2].mean() < 0.03
    assert change[:, TINT].mean() < 0.01


def test_views_of_a_room_fuse_on_one_floor(simulation, frame_sets):
    cloud = Lifter(simulation.true_rig).step(frame_sets[0])
    for heights in cloud.xyz[..., 2]:
        floor = heights[heights.abs() < 0.05]
        assert len(floor) > 1000
        assert floor.median().abs() < 0.004


def test_a_missing_camera_is_empty_and_an_unplaced_one_is_left_out(simulation, frame_sets):
    first, second, third = simulation.true_rig.cameras
    cameras = simulation.true_rig.cameras | {first: replace(simulation.true_rig.cameras[first], room_from_camera=None)}
    views = {name: frame_sets[0].views[name] for name in (first, third)}
    cloud = Lifter(Rig(cameras, revision=7)).step(FrameSet(11, views))
    assert (cloud.stamp_ns, cloud.revision, len(cloud.xyz)) == (11, 7, 2)
    assert cloud.xyz[0].isnan().all(), second
    assert cloud.xyz[1].isfinite().any()


def test_a_cloud_survives_its_point_layout_exactly(simulation, frame_sets):
    cloud = Lifter(simulation.true_rig, device="cpu").step(frame_sets[0])
    flat = cloud.to_points()
    again = FeatureCloud.from_points(flat, 3, cloud.stamp_ns, cloud.revision)
    for name in ("xyz", "rgb", "features"):
        np.testing.assert_array_equal(getattr(again, name), getattr(cloud, name))
    red, green, blue = cloud.rgb.flatten(0, 1).int().unbind(-1)
    np.testing.assert_array_equal(flat["rgb"].view(np.int32), red << 16 | green << 8 | blue)
    np.testing.assert_array_equal(flat["z"], cloud.xyz[..., 2].flatten(0, 1))


def test_five_large_cameras_stay_under_ten_megabytes():
    large = Camera(2048, 1536, np.diag([6.4, 6.4, 1]) @ K, room_from_camera=np.eye(4))
    cloud = Lifter(Rig({f"cam{index}": large for index in range(5)})).step(FrameSet(0, {}))
    assert cloud.to_points().nbytes < 10e6


def test_bad_input_is_named():
    camera = looking_down(0)
    with pytest.raises(InputError, match="no camera of the rig has a pose"):
        Lifter(Rig({"cam": replace(camera, room_from_camera=None)}))
    view = floor_view(camera)
    with pytest.raises(InputError, match="cam: colour is 160x120"):
        lift(camera, replace(view, color=view.color[::2, ::2]))
    with pytest.raises(InputError, match="not registered"):
        lift(camera, replace(view, depth=view.depth[:, :260]))
