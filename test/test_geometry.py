"""Lenses against OpenCV, and rigid transforms against SciPy."""

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from tiny import K, random_pose

from geometry_or_tracker.geometry import Camera, DepthCorrection, InputError, lens, pick_device, rigid
from geometry_or_tracker.geometry.files import replacing


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


def random_camera(rng):
    """A mild five-term lens, or a Kinect-like rational one whose large terms nearly cancel."""
    tangential = rng.normal(0, 1e-3, 2)
    if rng.random() < 0.5:
        dist = [rng.uniform(-0.1, 0.15), rng.uniform(-0.03, 0.03), *tangential, rng.uniform(0, 0.02)]
    else:
        top = np.array([0.5, -2.6, 1.5]) + rng.normal(0, 0.03, 3)
        dist = [*top[:2], *tangential, top[2], *(top + np.array([-0.12, 0.17, -0.07]))]
    focal = rng.uniform(590, 630)
    return Camera(1280, 720, [[focal, 0, 640 + rng.normal(0, 5)], [0, focal * 1.01, 365], [0, 0, 1]], dist)


def test_projection_agrees_with_opencv(rng):
    camera = random_camera(rng)
    points = np.column_stack([rng.uniform(-1, 1, 500), rng.uniform(-0.6, 0.6, 500), np.ones(500)])
    points *= rng.uniform(0.3, 8, (500, 1))
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.K, camera.dist)[0][:, 0]
    np.testing.assert_allclose(camera.project(torch.tensor(points)), expected, atol=1e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-5), (torch.float32, 0.02)])
def test_every_pixels_ray_projects_back_by_opencv(rng, dtype, tolerance):
    camera, pixels = random_camera(rng), lens.pixel_grid(46, 81, dtype) * 16
    rays = camera.rays(pixels).double().numpy()
    back = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.K, camera.dist)[0][:, 0]
    np.testing.assert_allclose(back, pixels, atol=tolerance)
    assert (rays[:, 2] == 1).all()


def test_what_the_lens_cannot_see_is_nan():
    camera = Camera(32, 24, K, [-0.3])
    behind, on_the_lens, folded_back = [0, 0, -1.0], [0, 0, 0], [1.8, 0, 1]
    assert camera.project(torch.tensor([behind, on_the_lens, folded_back])).isnan().all()
    assert camera.rays(torch.tensor([[60.0, 12]]))[0, :2].isnan().all()


def test_a_ray_that_folds_back_and_out_again_is_nan():
    camera = Camera(32, 24, K, [-0.4, 0.05])  # turns back at 1.04 and forwards again at 1.93
    assert camera.project(torch.tensor([[2.0, 0, 1]])).isnan().all()


def test_lenses_broadcast_over_cameras(rng):
    cameras, points = (
        [random_camera(rng) for _ in range(3)],
        torch.tensor(rng.uniform(1, 2, (3, 9, 3))) * torch.tensor([0.3, 0.2, 1]),
    )
    Ks, dists = (torch.tensor(np.stack([getattr(camera, name) for camera in cameras])) for name in ("K", "dist"))
    pixels = lens.project(points, Ks, dists)
    torch.testing.assert_close(pixels[2], cameras[2].project(points[2]))
    torch.testing.assert_close(lens.rays(pixels, Ks, dists) * points[..., 2:], points)


@pytest.mark.parametrize("size", [0, 1e-9, 1e-3, 1, 3.14])
def test_rotations_agree_with_scipy(rng, size):
    vectors = rng.normal(size=(2, 5, 3))
    vectors *= size / np.linalg.norm(vectors, axis=-1, keepdims=True)
    rotations = rigid.rotation_from_vector(torch.tensor(vectors))
    expected = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix()
    np.testing.assert_allclose(rotations.flatten(0, 1), expected, atol=1e-12)
    np.testing.assert_allclose(rigid.rotation_angle(rotations), size, atol=1e-12)


def test_transforms_chain_and_invert(rng):
    a_from_b, b_from_c = torch.tensor(np.array([[random_pose(rng) for _ in range(4)] for _ in range(2)]))
    points = torch.tensor(rng.normal(size=(7, 3)))
    chained = rigid.transform(a_from_b, rigid.transform(b_from_c, points))
    torch.testing.assert_close(chained, rigid.transform(a_from_b @ b_from_c, points))
    torch.testing.assert_close(rigid.invert(a_from_b), torch.linalg.inv(a_from_b))
    torch.testing.assert_close((rigid.skew(points[0]) @ points[1]), torch.linalg.cross(points[0], points[1]))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 0), (1, 1, -1)], ids=["solid", "flat", "mirrored"])
def test_fit_agrees_with_scipy_and_never_mirrors(rng, shape):
    pose, weights = random_pose(rng), rng.random(30) * (rng.random(30) > 0.2)
    b = rng.normal(size=(30, 3)) * np.abs(shape)
    a = (b * shape) @ pose[:3, :3].T + pose[:3, 3] + rng.normal(0, 0.01, b.shape)
    centre_a, centre_b = np.average(a, 0, weights), np.average(b, 0, weights)
    rotation = Rotation.align_vectors(a - centre_a, b - centre_b, weights)[0].as_matrix()
    fitted = rigid.fit(*map(torch.tensor, (b, a, weights))).numpy()
    np.testing.assert_allclose(fitted[:3], np.column_stack([rotation, centre_a - rotation @ centre_b]), atol=1e-8)


@pytest.mark.parametrize("shrink", [1, 2])
def test_depth_correction_agrees_with_opencvs_remap(rng, shrink):
    correction = DepthCorrection(1.03, -0.02, rng.uniform(0.9, 1.1), tuple(rng.normal(0, 3, 2)))
    camera, pixels = Camera(32, 24, K, depth=correction), lens.pixel_grid(24, 32, torch.float64)
    sensor = np.float32(
        rng.uniform(1, 4, (24 // shrink, 32 // shrink)) * (rng.random((24 // shrink, 32 // shrink)) > 0.2)
    )
    centre = np.array([15.5, 11.5])
    source = (centre + correction.zoom * (pixels.numpy() - centre) + correction.shift + 0.5) / shrink - 0.5
    raw = cv2.remap(sensor, np.float32(source.reshape(24, 32, 2)), None, cv2.INTER_NEAREST).ravel()
    found = camera.depth_at(pixels, torch.tensor(sensor))
    np.testing.assert_allclose(found, np.where(raw > 0, 1.03 * raw - 0.02, 0), atol=1e-6)
    assert camera.depth_at(torch.tensor([[np.nan, 3.0]]), torch.tensor(sensor)) == 0


@pytest.mark.parametrize("name", ["gpu", "meta", "cuda:99", ""])
def test_unknown_devices_are_refused(name):
    with pytest.raises(InputError, match="device"):
        pick_device(name)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "file").write_text("earlier")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "file") as draft:
        draft.write_text("lat")
        raise OSError("the disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
