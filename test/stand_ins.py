"""Networks whose answers are known, with the conventions of the two models. They test the adapters, not the models."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import torch

from geometry_or_tracker.backends.mapanything import Network
from geometry_or_tracker.backends.mapanything.predict import predict
from geometry_or_tracker.geometry import Camera, View, lens, rigid

SIZE = 196, 126  # another aspect than any test's cameras, so that there is a crop


def batch(values):
    return torch.tensor(np.asarray(values), dtype=torch.float32)[None]


def resize_and_crop(views):
    """As MapAnything prepares its input, at a small size."""
    prepared = []
    for view in views:
        size = np.array(view["img"].shape[1::-1])
        scale = max(SIZE / size)
        shift = scale / 2 - 0.5 - (size * scale - SIZE) / 2
        crop = np.array([[scale, 0, shift[0]], [0, scale, shift[1]], [0, 0, 1]])
        image = batch(cv2.warpAffine(view["img"], crop[:2], SIZE, borderMode=cv2.BORDER_REPLICATE) / 255)
        made = {"img": image.permute(0, 3, 1, 2), "intrinsics": batch(crop @ view["intrinsics"])}
        if "depth_z" in view:
            made["depth_z"] = batch(cv2.warpAffine(view["depth_z"], crop[:2], SIZE, flags=cv2.INTER_NEAREST))
        if "camera_poses" in view:
            made["camera_poses"] = batch(view["camera_poses"])
        prepared.append(made | {"instance": (view["intrinsics"], crop)})
    return prepared


class Oracle:
    """A MapAnything that knows a rig and its depth, and answers in the first view's frame, `scale` times too large."""

    def __init__(self, rig, depths, scale=1.0):
        self.rig, self.depths, self.scale, self.asked = rig, depths, scale, []
        self.network = Network(resize_and_crop, self._infer)

    def _infer(self, views):
        centres = {name: camera.K[:2, 2] for name, camera in self.rig.cameras.items()}
        names = [min(centres, key=lambda n: abs(centres[n] - view["instance"][0][:2, 2]).sum()) for view in views]
        self.asked.append({name: view.keys() - {"img", "instance"} for name, view in zip(names, views, strict=True)})
        world_from_room = np.linalg.inv(self.rig.cameras[names[0]].room_from_camera)
        return [self._answer(n, view["instance"][1], world_from_room) for n, view in zip(names, views, strict=True)]

    def _answer(self, name, crop, world_from_room):
        camera = self.rig.cameras[name]
        pose = world_from_room @ camera.room_from_camera
        pose[:3, 3] *= self.scale
        depth = self.scale * cv2.warpAffine(self.depths[name], crop[:2], SIZE, flags=cv2.INTER_NEAREST)
        answer = {"intrinsics": crop @ camera.K, "camera_poses": pose, "depth_z": depth[..., None]}
        return {key: batch(value) for key, value in (answer | {"metric_scaling_factor": 3.7}).items()}


def check_round_trip(preprocess, width, height, inputs):
    """Each pixel's colour is its place, so the stand-in sees for itself what the resize and the crop did to it."""
    K = np.array([[150.0, 0, width / 2 + 6], [0, 155, height / 2 - 4], [0, 0, 1]])
    true = Camera(width, height, K, [0.15, -0.05, 1e-3, -1e-3] if "k" in inputs else [])
    places = lens.pixel_grid(height, width).view(height, width, 2).numpy()
    depth = (1 + places @ [0.01, 0.02]).astype(np.float32)
    view = View(np.dstack([places, 0 * depth]).astype(np.uint8), depth)

    def infer(views):
        (seen,) = views
        source = (255 * seen["img"][0, :2].permute(1, 2, 0)).double()
        pixels = lens.pixel_grid(*source.shape[:2]).view_as(source)
        rays = true.rays(source.flatten(0, 1)).view(*source.shape[:2], 3)
        found = np.eye(3)
        for axis in (0, 1):
            middle = (plane[30:-30, 30:-30, axis].flatten() for plane in (rays, pixels))
            found[axis, [axis, 2]] = np.polyfit(*middle, 1)
        z = 1 + source.numpy() @ [0.01, 0.02]
        assert ("intrinsics" in seen, "depth_z" in seen) == ("k" in inputs, "depth" in inputs)
        if "depth" in inputs:
            np.testing.assert_allclose(seen["intrinsics"][0], found, atol=0.8)
            assert np.median(abs(seen["depth_z"][0].numpy() - z)) < 0.015
        return [{"intrinsics": batch(found), "camera_poses": batch(np.eye(4)), "depth_z": batch(z[..., None])}]

    given = true if "k" in inputs else replace(true, K=K * [[1.3], [1.3], [1]], dist=[0.2])
    answer = predict(Network(preprocess, infer), {"a": given}, {"a": view}, inputs)["a"]
    np.testing.assert_allclose(answer.K[:, :2], K[:, :2], rtol=0.01)  # colours are whole pixels
    np.testing.assert_allclose(answer.K[:, 2], K[:, 2], atol=0.3)
    np.testing.assert_allclose(answer.dist, true.dist, atol=2e-3)
    kept = answer.depth > 0
    assert 0.35 < kept.mean() < 1 and np.quantile(abs(answer.depth - depth)[kept], 0.95) < 0.025


ROUND_TRIPS = [(*size, inputs) for size, inputs in product([(240, 135), (200, 168)], [(), ("k", "depth")])]


class Riser:
    """An MVTracker whose tracks climb the scene's z axis, and are hidden once they have been handed on twice."""

    latent_dim, CLIMB = 3, 0.02  # scene units a frame

    def __init__(self):
        self.windows = []

    def fnet(self, images):
        assert images.min() >= -1 and 0 < images.max() <= 1
        return torch.nn.functional.avg_pool2d(images, 4)

    def forward_iteration(self, fmaps, depths, intrs, extrs, coords_init, vis_init, track_mask, feat_init, iters):
        assert fmaps.shape[2] == 12 and depths.isfinite().all() and track_mask.any(1).all()
        height, width = depths.shape[-2:]
        pixels = torch.nn.functional.pad(4 * lens.pixel_grid(height, width), (0, 1), value=1.0)
        scene_from_camera = rigid.invert(rigid.compose(extrs[0, :, 0, :, :3], extrs[0, :, 0, :, 3]))
        depth = depths[0, :, 0].flatten(1)
        cloud = rigid.transform(scene_from_camera, pixels @ intrs[0, :, 0].inverse().mT * depth[..., None])
        self.windows.append({"cloud": cloud[depth > 0], "cameras": scene_from_camera, "tracks": coords_init.shape[2]})
        new = vis_init[:, :1] == 10
        steps = (track_mask.cumsum(1) - new.long()).clamp_min(0)
        return [None, coords_init + steps * torch.tensor([0, 0, self.CLIMB])], vis_init[..., 0] - 4, feat_init
