"""What one would otherwise put together from OpenCV and Open3D. Neither loads torch.

python benchmarks/baselines.py flow|registration ROOM OUT
"""

import json
import sys
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

NEIGHBOURS, VOXEL = 48, 0.06  # flow vectors that move a point; metres between the points that are registered


class Camera:
    """One camera of a frames folder, with its lens taken out."""

    def __init__(self, room: Path, name: str, entry: dict) -> None:
        self.folder, self.pose = room / name, np.array(entry.get("room_from_camera") or np.eye(4))
        pixels = np.mgrid[: entry["height"], : entry["width"]][::-1].reshape(2, -1).T.astype(np.float32)
        rays = cv2.undistortPoints(pixels[:, None], np.array(entry["K"]), np.array(entry.get("dist") or [0.0] * 4))
        self.rays = np.dstack([rays.reshape(entry["height"], -1, 2), np.ones((entry["height"], entry["width"]), "f4")])

    def read(self, frame: int) -> tuple[NDArray, NDArray]:
        """Grey [H, W], and points [H, W, 3] in the camera's frame, which are NaN where nothing was measured."""
        grey = cv2.imread(str(self.folder / "color" / f"{frame:06d}.jpg"), cv2.IMREAD_GRAYSCALE)
        depth = cv2.imread(str(self.folder / "depth" / f"{frame:06d}.png"), cv2.IMREAD_UNCHANGED)
        depth = cv2.resize(depth, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return grey, self.rays * np.where(depth > 0, depth / np.float32(1000), np.nan)[..., None]


def cameras_of(room: Path, rig: Path) -> list[Camera]:
    return [Camera(room, name, entry) for name, entry in json.loads(rig.read_text())["cameras"].items()]


def flow(room: Path, out: Path) -> None:
    """Dense optical flow in each view, lifted by depth. A point takes the median of the 3D flow round it."""
    cameras, truth = cameras_of(room, room / "truth" / "rig.json"), np.load(room / "truth" / "tracks.npz")
    start, xyz = truth["start"], np.full(truth["xyz"].shape, np.nan, np.float32)
    xyz[start, np.arange(len(start))] = truth["xyz"][start, np.arange(len(start))]
    visibility, dis = np.ones(xyz.shape[:2]), cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    before = [camera.read(0) for camera in cameras]
    for frame in range(1, len(xyz)):
        after = [camera.read(frame) for camera in cameras]
        pairs = [_lifted_flow(dis, camera.pose, *both) for camera, *both in zip(cameras, before, after, strict=True)]
        origin, move = map(np.concatenate, zip(*pairs, strict=True))
        started = start < frame
        distance, near = KDTree(origin).query(xyz[frame - 1, started], NEIGHBOURS)
        xyz[frame, started] = xyz[frame - 1, started] + np.median(move[near], 1)
        visibility[frame, started], before = distance[:, 0] < 0.1, after
    np.savez(out, xyz=xyz, visibility=visibility)


def _lifted_flow(dis: cv2.DISOpticalFlow, pose: NDArray, before: tuple, after: tuple) -> tuple[NDArray, NDArray]:
    """Room points [M, 3] on a lattice of one view, and how they move."""
    height, width = before[0].shape
    lattice = (slice(None, None, max(width // 200, 1)),) * 2
    target = np.mgrid[:height, :width][::-1].transpose(1, 2, 0)[lattice] + dis.calc(before[0], after[0], None)[lattice]
    old, new = before[1][lattice], cv2.remap(after[1], target.astype(np.float32), None, cv2.INTER_NEAREST)
    fair = np.linalg.norm(new - old, axis=-1) < 0.25
    return old[fair] @ pose[:3, :3].T + pose[:3, 3], (new - old)[fair] @ pose[:3, :3].T


def registration(room: Path, out: Path) -> None:
    """Match FPFH features by RANSAC for each pair of views, polish by ICP, and chain the best pairs."""
    import open3d as o3d

    tools, clouds = o3d.pipelines.registration, []
    for camera in cameras_of(room, room / "rig.json"):
        points = camera.read(0)[1].reshape(-1, 3)
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points[np.isfinite(points[:, 2])].astype(float)))
        cloud = cloud.voxel_down_sample(VOXEL)
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * VOXEL, 30))
        cloud.orient_normals_towards_camera_location()
        clouds.append((cloud, tools.compute_fpfh_feature(cloud, o3d.geometry.KDTreeSearchParamHybrid(5 * VOXEL, 100))))
    pairs, checks = (
        [],
        [tools.CorrespondenceCheckerBasedOnEdgeLength(), tools.CorrespondenceCheckerBasedOnDistance(0.09)],
    )
    for a, b in combinations(range(len(clouds)), 2):
        (source, own), (target, other) = clouds[a], clouds[b]
        rough = tools.registration_ransac_based_on_feature_matching(
            source, target, own, other, True, 0.09, checkers=checks
        )
        plane = tools.TransformationEstimationPointToPlane()
        fine = tools.registration_icp(source, target, VOXEL, rough.transformation, plane)
        pairs += [(fine.fitness, a, b, fine.transformation), (fine.fitness, b, a, np.linalg.inv(fine.transformation))]
    poses = {0: np.eye(4)}
    while len(poses) < len(clouds):
        _, a, b, b_from_a = max((p for p in pairs if p[1] not in poses and p[2] in poses), key=lambda pair: pair[0])
        poses[a] = poses[b] @ b_from_a
    rig = json.loads((room / "rig.json").read_text())
    for number, entry in enumerate(rig["cameras"].values()):
        entry["room_from_camera"] = poses[number].tolist()
    out.write_text(json.dumps(rig))


if __name__ == "__main__":
    {"flow": flow, "registration": registration}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
