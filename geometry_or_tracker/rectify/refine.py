"""Joint refinement of poses, focal lengths, principal points and depth scales and offsets, on shape and texture."""

from collections.abc import Collection, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import Camera, rigid
from .bends import UNKNOWNS, bend_camera, bend_points, rates
from .chart import COLOR, DEPTH, NORMAL, POINT, SLOPE, Detail
from .squareness import Squareness
from .survey import Survey, draw_survey
from .verify import Contact, chunks
from .views import Views, fewer_instants

_ROUGH_STEPS, _FINE_STEPS = (0.025, 0.02, 0.015, 0.015, 0.012, 0.012, 0.01), (0.01, 0.01, 0.008, 0.008)  # tolerances
_FAR_OFF = 0.015  # a focal length that was this wrong calls for a second rough round
_FINE_PIXELS = 360_000  # in all charts together: small rigs have little overlap, and need finer detail
_PRIOR = (0.015, 0.012, 0.012, 0.008, 0.0015)  # deviations of a, b, c, s, and of o as a share of range
_TILES = 8  # along each side of a view; errors within a tile are taken to be related
_CAUTION = 3  # each surface is compared both ways, and errors are related across tiles too
_TEXTURE_NOISE = 0.04  # log brightness


def refine(
    cameras: dict[str, Camera], views: Views, room_from_camera: Tensor, held: Collection[str]
) -> tuple[dict[str, Camera], Tensor]:
    """The cameras of `views` and their poses [C, 4, 4], refined together. The `held` ones do not change."""
    cameras, device = {name: cameras[name] for name in views}, room_from_camera.device
    free = torch.tensor([name not in held for name in views], device=device)
    bent = room_from_camera.new_zeros(len(views), 5)
    if len(views) < 2 or not free.any():
        return cameras, room_from_camera
    few = fewer_instants(views, 2 if len(views) < 6 else 1)
    pixels = min(max(_FINE_PIXELS // sum(map(len, few.values())), 24000), 80000)
    rough = Detail(sharp=True), _ROUGH_STEPS
    fine = Detail(pixels, 6000 if len(views) < 5 else 4096, sharp=True), _FINE_STEPS
    for number, (detail, tolerances) in enumerate((rough, rough, fine)):
        if number == 1 and bent[:, 0].abs().max() < _FAR_OFF:
            continue
        survey = draw_survey(cameras, few, detail, device)
        room_from_camera, bends = _descend(survey, room_from_camera, free, bent, tolerances)
        cameras = {name: bend_camera(cameras[name], bend) for name, bend in zip(views, bends, strict=True)}
        bent = bent + bends
    return cameras, room_from_camera


def _descend(
    survey: Survey, room_from_camera: Tensor, free: Tensor, bent: Tensor, tolerances: Sequence[float]
) -> tuple[Tensor, Tensor]:
    """New poses [C, 4, 4] and bends [C, 5], after one Gauss-Newton step for each of the narrowing `tolerances`.

    Only `free` [C] cameras change. `bent` [C, 5] is how far the charts already are from the given calibration,
    which holds whatever the scene does not constrain.
    """
    count, device = len(survey), survey.device
    source, target = ((free[:, None] | free) & ~torch.eye(count, dtype=torch.bool, device=device)).nonzero().T
    deviation = torch.tensor([1.0, 1, 1, 1, 1, 1, *_PRIOR], device=device).repeat(count, 1)
    deviation[:, [3, 4, 5, 10]] *= survey.range[:, None]
    deviation[:, :6] *= 0.03  # only damps the step
    bends, squareness = torch.zeros_like(bent), Squareness(survey)
    for tolerance in tolerances:
        system = _normal_equations(survey, room_from_camera, bends, source, target, tolerance)
        system += squareness.normal_equations(room_from_camera, bends)
        step = _solve(system, deviation, bent + bends, free)
        room_from_camera = room_from_camera @ rigid.compose(rigid.rotation_from_vector(step[:, :3]), step[:, 3:6])
        bends = bends + step[:, 6:]
    return room_from_camera, bends


def _solve(system: Tensor, deviation: Tensor, bent: Tensor, free: Tensor) -> Tensor:
    """The step [C, UNKNOWNS], with priors of `deviation` [C, UNKNOWNS] pulling the bends back towards 0."""
    stiffness, drift = deviation.flatten().double() ** -2, F.pad(bent, (6, 0)).flatten().double()
    hessian, gradient = system[:-1, :-1] + stiffness.diag(), system[:-1, -1] + stiffness * drift
    if free.all():  # the mean depth scale stays, or shrinking the whole room would pass for an improvement
        scales = torch.zeros_like(gradient)
        scales[9::UNKNOWNS] = 1e4
        hessian, gradient = hessian + scales[:, None] * scales, gradient + scales * (scales @ drift)
    step, moving = torch.zeros_like(gradient), free.repeat_interleave(UNKNOWNS)
    step[moving] = -torch.linalg.solve(hessian[moving][:, moving], gradient[moving])
    return step.float().view(-1, UNKNOWNS)


def _normal_equations(
    survey: Survey, room_from_camera: Tensor, bends: Tensor, source: Tensor, target: Tensor, tolerance: float
) -> Tensor:
    """[C * UNKNOWNS + 1] square, with the residuals last."""
    size = len(survey) * UNKNOWNS + 1
    target_from_source = rigid.invert(room_from_camera[target]) @ room_from_camera[source]
    own = torch.arange(UNKNOWNS, device=survey.device)
    columns = [source[:, None] * UNKNOWNS + own, target[:, None] * UNKNOWNS + own, source[:, None] * 0 + size - 1]
    column, system = torch.cat(columns, 1), torch.zeros(size, size, dtype=torch.float64, device=survey.device)
    for part in chunks(len(source), survey.samples.shape[2], survey.device):
        contact, own_point, seen_point = _touch_bent(
            survey, source[part], target[part], target_from_source[part], bends
        )
        blocks = _link_blocks(contact, own_point, seen_point, target_from_source[part, :3, :3], tolerance)
        system.index_put_((column[part, :, None], column[part, None, :]), blocks.double(), accumulate=True)
    return system


def _touch_bent(
    survey: Survey, source: Tensor, target: Tensor, target_from_source: Tensor, bends: Tensor
) -> tuple[Contact, Tensor, Tensor]:
    """As `touch`, with both cameras bent; also the bent points [3, E, N]."""
    own, rotation = survey.samples[source], target_from_source[:, :3, :3]
    own_point = bend_points(own[:, POINT].transpose(0, 1), bends[source])
    point = torch.baddbmm(target_from_source[:, :3, 3:], rotation, own_point.transpose(0, 1)).transpose(0, 1)
    a, b, c = bends[target, :3].T[..., None]
    unbent = torch.stack([(point[0] - b * point[2]) / (1 + a), (point[1] - c * point[2]) / (1 + a), point[2]], 1)
    seen = survey.look_up(target, unbent, survey.instants[source])
    seen_point = bend_points(seen[POINT], bends[target])
    normal = (rotation @ own[:, NORMAL]).transpose(0, 1)
    between = normal + seen[NORMAL]  # on a curved surface, the mean normal leaves no bias
    gap = ((point - seen_point) * between).sum(0) * between.square().sum(0).clamp_min(0.1).rsqrt()
    distance = (own[:, DEPTH] + seen[DEPTH]) / 2 + 1e-6
    return Contact(own.transpose(0, 1), seen, point, normal, gap, distance), own_point, seen_point


def _link_blocks(contact: Contact, own_point: Tensor, seen_point: Tensor, rotation: Tensor, tolerance: float) -> Tensor:
    """[E, 23, 23] normal equations over the source's unknowns, the target's, and the residual."""
    match = contact.match(tolerance)
    ray = contact.point[:2] / contact.point[2].clamp_min(0.01)
    tile = ((ray + 1) * (_TILES / 2)).clamp(0, _TILES - 1).long()
    tile = tile[0] * _TILES + tile[1]

    def block(direction: Tensor, residual: Tensor, weight: Tensor) -> Tensor:
        """The residual grows by `direction` . (movement of the source's point - movement of the target's)."""
        own_direction = (rotation.mT @ direction.transpose(0, 1)).transpose(0, 1)
        rows = torch.stack([*rates(own_point, own_direction), *rates(seen_point, -direction), residual], 1)
        pulls = weight * residual
        related = _by_tile(pulls, tile).square().sum(1) / (pulls.square().sum(1) + 1e-9)
        return (rows * (weight / (_CAUTION * related.clamp_min(1))[:, None])[:, None]) @ rows.mT

    relative = contact.gap / contact.range
    total = (match * relative.abs()).sum(1, keepdim=True) + 2.5 * tolerance  # as if five more matched poorly
    noise = 1.25 * total / (match.sum(1, keepdim=True) + 5)
    weight = match / (1 + (relative / (2 * noise)).square()) / (noise * contact.range).square()
    shape = block((contact.normal + contact.seen[NORMAL]) / 2, contact.gap, weight)

    direction = contact.brightness_slope()
    usable = match * (direction[0] != 0) * (contact.own[SLOPE][0] != 0)
    residual = contact.seen[COLOR][0] + (direction * (contact.point - seen_point)).sum(0) - contact.own[COLOR][0]
    residual -= (_by_tile(usable * residual, tile) / (_by_tile(usable, tile) + 1e-6)).gather(1, tile)  # gloss, exposure
    variance = _TEXTURE_NOISE**2 + direction.square().sum(0) * (2 * noise * contact.range).square()
    return shape + block(direction, residual, usable / (variance + residual.square() / 2))


def _by_tile(values: Tensor, tile: Tensor) -> Tensor:
    return values.new_zeros(len(values), _TILES**2).scatter_add_(1, tile, values)
