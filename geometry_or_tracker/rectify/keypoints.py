"""Hypotheses from texture: SIFT matches, lifted by depth."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import Camera, View, rigid
from .chart import DEPTH
from .survey import Survey

_SIDE = 640  # pixels; larger images are shrunk to this
_MATCHES, _TRIPLES, _BEST = 200, 256, 4


@dataclass(frozen=True, eq=False)
class Keypoints:
    points: Tensor  # [N, 3] in the camera's frame
    descriptors: Tensor  # [N, 128], of unit length


def find_keypoints(survey: Survey, index: int, camera: Camera, view: View, instant: int) -> Keypoints:
    """The keypoints of one image that have depth."""
    shrink = min(1.0, _SIDE / max(camera.width, camera.height))
    gray = cv2.resize(cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY), None, None, shrink, shrink, cv2.INTER_AREA)
    found, descriptors = cv2.SIFT.create(1500, contrastThreshold=0.015).detectAndCompute(gray, None)
    if not found:
        return Keypoints(survey.table.new_zeros(0, 3), survey.table.new_zeros(0, 128))
    pixels = (survey.table.new_tensor(np.array([keypoint.pt for keypoint in found])) + 0.5) / shrink - 0.5
    rays = camera.rays(pixels).nan_to_num(1e3)
    cameras = torch.tensor([index], device=survey.device)
    depth = survey.look_up(cameras, rays.T[None], rays.new_full((1, 1), instant))[DEPTH, 0]
    rooted = F.normalize(survey.table.new_tensor(descriptors), p=1).sqrt()
    return Keypoints((rays * depth[:, None])[depth > 0], rooted[depth > 0])


def keypoint_hypotheses(a: Keypoints, b: Keypoints) -> Tensor:
    """a_from_b [K, 4, 4], fitted to sets of matches that keep their mutual distances."""
    if min(len(a.points), len(b.points)) < 4:
        return a.points.new_zeros(0, 4, 4)
    likeness, partner = (b.descriptors @ a.descriptors.T).topk(2)
    best = ((1 - likeness[:, 0]) / (1 - likeness[:, 1] + 1e-6)).argsort()[:_MATCHES]
    points_a, points_b = a.points[partner[best, 0]], b.points[best]
    reach = 0.012 * (points_a[:, 2] + points_b[:, 2])
    length = torch.cdist(points_a, points_a)
    keeps = (((length - torch.cdist(points_b, points_b)).abs() < reach) & (length > 2 * reach)).float()
    shared = keeps * (keeps @ keeps)  # how many other matches each two matches both agree with
    seeds = shared.flatten().topk(min(_TRIPLES, shared.numel())).indices
    weights = shared[seeds // len(best)] * shared[seeds % len(best)] + 1e-6
    weights = (weights / weights.amax(1, keepdim=True)) ** 4
    for ends in (seeds // len(best), seeds % len(best)):
        weights.scatter_(1, ends[:, None], 1.0)
    for _ in range(3):
        a_from_b = rigid.fit(points_b, points_a, weights)
        miss = (rigid.transform(a_from_b, points_b) - points_a).norm(dim=-1) / reach
        weights = 1 / (1 + miss.square()).square()
    order = weights.sum(1).argsort(descending=True)
    unit = F.normalize(weights[order])
    return a_from_b[order[~(unit @ unit.T > 0.6).tril(-1).any(1)][:_BEST]]
