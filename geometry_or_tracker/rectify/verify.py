"""The one judge of every pose hypothesis, and the polish that gives each its best chance first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..geometry import rigid
from .chart import COLOR, CONTRAST, DEPTH, NEAREST, NORMAL, POINT, SLOPE
from .survey import Survey

TOLERANCE = 0.015  # of range: how far apart two uncalibrated sensors may measure one surface
_FAR = 3.0  # metres beyond which errors grow with the square of range
_SHADING = 0.2  # log brightness by which one surface may differ between two cameras
_CHUNK = 1 << 16  # points compared at once; larger batches fall out of a CPU's cache


@dataclass(frozen=True, eq=False)
class Contact:
    """Samples of E source cameras, in the frames of E target cameras, beside what those saw in their direction."""

    own: Tensor  # [CHANNELS, E, N], in the source's frame
    seen: Tensor  # [CHANNELS, E, N]
    point: Tensor  # [3, E, N]
    normal: Tensor  # [3, E, N]
    gap: Tensor  # [E, N] metres above the target's surface
    range: Tensor  # [E, N] metres that tolerances are shares of: about the mean of the two depths

    def brightness_slope(self) -> Tensor:
        """[3, E, N]: how the target's log brightness changes for each metre that the points move."""
        inverse = 1 / self.point[2].clamp_min(0.01)
        across = self.seen[SLOPE] * inverse
        return torch.cat([across, -(across * self.point[:2]).sum(0, keepdim=True) * inverse])

    def match(self, tolerance: float) -> Tensor:
        """[E, N] from 0 to 1: on the same surface, within `tolerance` times range, and facing the same way."""
        reach = tolerance * self.range
        close = (1 - (self.gap / (2 * reach)).square_()).clamp_min_(0).square_()
        along_ray = (2 - (self.point[2] - self.seen[DEPTH]).abs_() / (3 * reach)).clamp_(0, 1)
        facing = ((self.normal * self.seen[NORMAL]).sum(0) * 4 - 2).clamp_(0, 1)
        return close.mul_(along_ray).mul_(facing)


def touch(survey: Survey, source: Tensor, target: Tensor, target_from_source: Tensor, count: int) -> Contact:
    """Carry the first `count` samples of cameras `source` [E] into cameras `target` [E]."""
    own = survey.samples[..., :count][source]
    rotation = target_from_source[:, :3, :3]
    point = torch.baddbmm(target_from_source[:, :3, 3:], rotation, own[:, POINT])
    seen = survey.look_up(target, point, survey.instants[:, :count][source])
    normal, point = (rotation @ own[:, NORMAL]).transpose(0, 1), point.transpose(0, 1)
    gap = ((point - seen[POINT]) * seen[NORMAL]).sum(0)
    distance = (own[:, DEPTH] + seen[DEPTH]) / 2 + 1e-6
    distance *= (distance / _FAR).clamp_(1, 1.6) * survey.leniency
    return Contact(own.transpose(0, 1), seen, point, normal, gap, distance)


def chunks(links: int, count: int, device: torch.device) -> Iterator[slice]:
    """Slices of `links` links of `count` points each, of a size that suits the device."""
    step = max(1, _CHUNK * (1 if device.type == "cpu" else 32) // count)
    return (slice(start, start + step) for start in range(0, links, step))


@dataclass(frozen=True, eq=False)
class Evidence:
    """For and against H placements: shares of a camera's samples, summed over links. Each is [H]."""

    confirmed: Tensor  # on the other camera's surface, in its colour
    floating: Tensor  # in space that the other camera sees to be empty
    clashing: Tensor  # on its surface, in another colour
    loose: Tensor  # close to its surface and in plain view, yet not on it
    patterned: Tensor  # on its surface, times how well the colours there vary together
    textured: Tensor  # on its surface, times how well its fine detail coincides

    @property
    def conflict(self) -> Tensor:
        """Contradiction for each confirmed sample: about 0.1 on clean data, about 1 on poor sensors."""
        return (5 * self.floating + 4 * self.clashing + 0.7 * self.loose) / (self.confirmed + 1e-4)

    @property
    def pattern(self) -> Tensor:
        """0 where the shared surface is plain or unrelated, 1 where its colours are the same picture."""
        return (self.patterned / (self.confirmed + self.clashing + 1e-4)).clamp(0, 1)

    @property
    def merit(self) -> Tensor:
        """Higher is better; a difference of 1 is decisive."""
        support, conflict = self.confirmed + 1e-4, self.conflict
        amount = -(1 + 0.6 / support).log() - 0.05 / support  # levels off: more overlap is not more truth
        return amount + (0.15 + self.pattern).log() - 0.8 * conflict - 0.5 * (1 + conflict / 0.08).log()


def weigh(contact: Contact) -> Tensor:
    """[E, 6]: the fields of Evidence for each link."""
    match, reach = contact.match(TOLERANCE), TOLERANCE * contact.range
    ahead = (contact.seen[NEAREST] - contact.point[2]).minimum(contact.gap * 2)
    floating = (ahead / (2 * reach) - 1).clamp_(0, 1)
    misfit, pattern = _compare_colors(contact, match)
    confirmed, clashing = match * (1 - misfit / 8).clamp_min_(0), match * (misfit / 6 - 0.75).clamp_(0, 1)
    faces = (contact.normal * contact.point).sum(0) < -0.3 * contact.point[2]
    near = (contact.point[2] - contact.seen[DEPTH]).abs_() < 6 * reach.minimum(contact.seen[DEPTH])
    loose = (1 - 2 * match).clamp_min_(0) * (near & faces)
    shares = [share.mean(1) for share in (confirmed, floating, clashing, loose)]
    return torch.stack([*shares, pattern * match.mean(1), _shared_detail(contact, match) * match.mean(1)], 1)


def _shared_detail(contact: Contact, match: Tensor) -> Tensor:
    """[E] correlations of local contrast."""
    share = match / (match.sum(1, keepdim=True) + 1e-3)
    contrast = torch.stack([contact.own[CONTRAST], contact.seen[CONTRAST]]).clamp_max_(0.3)
    contrast -= (contrast * share).sum(2, keepdim=True)
    return (contrast.prod(0) * share).sum(1) / ((contrast.square() * share).sum(2) + 4e-4).prod(0).sqrt()


def _compare_colors(contact: Contact, match: Tensor) -> tuple[Tensor, Tensor]:
    """Squared differences [E, N] in units of their tolerance, and signed squared correlations [E].

    Each link's two cameras are first brought to one exposure, white balance and contrast, within limits.
    """
    own, seen, share = contact.own[COLOR], contact.seen[COLOR], match / (match.sum(1, keepdim=True) + 1e-3)
    spread, limit = match.new_tensor([[0.16, 0.05, 0.06], [0.8, 0.3, 0.35]])[..., None, None]
    own_mean, seen_mean = (own * share).sum(2, keepdim=True), (seen * share).sum(2, keepdim=True)
    own, seen, balance = own - own_mean, seen - seen_mean, own_mean - seen_mean
    own_variance, seen_variance = ((c.square() * share).sum(2, keepdim=True) + spread**2 / 4 for c in (own, seen))
    correlation = (own * seen * share).sum(2) / (own_variance * seen_variance).sqrt()[..., 0]
    gain = (seen_variance / own_variance).clamp(0.4, 2.5) ** 0.25
    difference = own * gain - seen / gain + (balance - balance.clamp(-limit, limit))
    variance = spread**2 + 0.4 * own_variance.minimum(seen_variance)
    slack = 1 + contact.own[CONTRAST] + contact.seen[CONTRAST]  # at an edge, a pixel's slip changes the colour
    explained = correlation * correlation.abs()
    pattern = explained.mean(0).maximum(0.45 * explained[0])  # a grey room has only brightness to go by
    return (difference.square_() / variance).sum(0) / slack.square_(), pattern


@dataclass(frozen=True, eq=False)
class Trials:
    """H trial placements of some `moving` cameras, as one rigid body, against some `fixed` ones."""

    room_from_camera: Tensor  # [H, C, 4, 4]
    fixed: Tensor  # [H, C] bool
    moving: Tensor  # [H, C] bool

    def __len__(self) -> int:
        return len(self.fixed)

    def __getitem__(self, index: Tensor | slice) -> "Trials":
        return Trials(self.room_from_camera[index], self.fixed[index], self.moving[index])

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        """Trial, source and target [E] of every fixed and moving pair, both ways."""
        across = self.fixed[:, :, None] & self.moving[:, None, :]
        trial, source, target = (across | across.mT).nonzero().T
        return trial, source, target

    def moved(self, motion: Tensor) -> "Trials":
        """After a motion [H, 4, 4] of the moving cameras in the room."""
        poses = torch.where(
            self.moving[..., None, None], motion[:, None] @ self.room_from_camera, self.room_from_camera
        )
        return Trials(poses, self.fixed, self.moving)


def judge(survey: Survey, trials: Trials, count: int) -> Evidence:
    """Compare `count` samples of each camera with each camera on the other side."""
    trial, source, target = trials.links()
    target_from_source = rigid.invert(trials.room_from_camera[trial, target]) @ trials.room_from_camera[trial, source]
    evidence = survey.table.new_zeros(len(trials), 6)
    for part in chunks(len(trial), count, survey.device):
        contact = touch(survey, source[part], target[part], target_from_source[part], count)
        evidence.index_add_(0, trial[part], weigh(contact))
    return Evidence(*evidence.T)


def polish(
    survey: Survey,
    trials: Trials,
    count: int,
    tolerances: tuple[float, ...],
    texture: bool = False,
    damping: float = 4e-4,
) -> Trials:
    """One step of alignment, by shape and perhaps `texture`, for each of the narrowing `tolerances`."""
    for tolerance in tolerances:
        system, pivot, radius = stiffness(survey, trials, count, tolerance, texture)
        drag = damping * system[:, :6, :6].diagonal(dim1=1, dim2=2).sum(1) / 3 + 1e-6
        hessian = system[:, :6, :6] + drag[:, None, None] * torch.eye(6, device=survey.device)
        trials = trials.moved(_motion_about(-torch.linalg.solve_ex(hessian, system[:, :6, 6])[0], pivot, radius))
    return trials


def best_of(survey: Survey, versions: Sequence[Trials], count: int) -> tuple[Trials, Evidence]:
    """For each trial, the version with most merit: gloss or a bare floor can lead a polish astray."""
    poses, size = torch.cat([version.room_from_camera for version in versions]), len(versions[0])
    pooled = Trials(poses, versions[0].fixed.repeat(len(versions), 1), versions[0].moving.repeat(len(versions), 1))
    evidence = judge(survey, pooled, count)
    best = evidence.merit.view(-1, size).argmax(0) * size + torch.arange(size, device=survey.device)
    return pooled[best], Evidence(*(values[best] for values in vars(evidence).values()))


def stiffness(
    survey: Survey, trials: Trials, count: int, tolerance: float, texture: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Normal equations [H, 7, 7] for the step of `_motion_about`, residuals last, with its pivot and radius."""
    trial, source, target = trials.links()
    room_from_target = trials.room_from_camera[trial, target]
    target_from_source = rigid.invert(room_from_target) @ trials.room_from_camera[trial, source]
    local = survey.table.new_zeros(len(trial), 7, 7)
    for part in chunks(len(trial), count, survey.device):
        contact = touch(survey, source[part], target[part], target_from_source[part], count)
        local[part] = _alignment(contact, tolerance, texture)

    share = trials.moving / trials.moving.sum(1, keepdim=True)
    middles = rigid.transform(trials.room_from_camera, survey.middle[:, None])[:, :, 0]
    pivot, radius = (share[..., None] * middles).sum(1), share @ survey.radius
    rotation, lever = room_from_target[:, :3, :3], room_from_target[:, :3, 3] - pivot[trial]
    change = torch.zeros_like(local)
    change[:, :3, :3], change[:, :3, 3:6], change[:, 3:6, 3:6] = rotation, rigid.skew(lever) @ rotation, rotation
    change[:, :3] /= radius[trial, None, None]
    change[:, 6, 6] = trials.moving[trial, source] * 2.0 - 1
    return local.new_zeros(len(trials), 7, 7).index_add_(0, trial, change @ local @ change.mT), pivot, radius


def _alignment(contact: Contact, tolerance: float, texture: bool) -> Tensor:
    """[E, 7, 7] normal equations in the targets' frames: onto the surface, and along it to equal brightness."""

    def block(direction: Tensor, residual: Tensor, weight: Tensor) -> Tensor:
        (x, y, z), (a, b, c) = contact.point, direction
        rows = torch.stack([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, residual], 1)
        return (rows * weight[:, None]) @ rows.mT

    weight = contact.match(tolerance) / contact.range
    shape = block(contact.seen[NORMAL], contact.gap, weight)
    if not texture:
        return shape
    slope, difference = contact.brightness_slope(), contact.seen[COLOR][0] - contact.own[COLOR][0]
    difference -= (difference * weight).sum(1, keepdim=True) / (weight.sum(1, keepdim=True) + 1e-6)
    variance = slope.square().sum(0) + (_SHADING / TOLERANCE / contact.range).square()
    return shape + block(slope, difference.clamp(-0.6, 0.6), weight / variance)


def _motion_about(step: Tensor, pivot: Tensor, radius: Tensor) -> Tensor:
    """[H, 4, 4] from steps [H, 6] in metres: a turn about `pivot`, as its arc at `radius`, and a shift."""
    rotation = rigid.rotation_from_vector(step[:, :3] / radius[:, None])
    return rigid.compose(rotation, pivot + step[:, 3:] - (rotation @ pivot[..., None])[..., 0])
