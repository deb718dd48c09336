"""The charts of all cameras in one table, so that any points can be looked up in any cameras at once."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..geometry import Camera
from .chart import CHANNELS, COLOR, DEPTH, MOVING, NORMAL, POINT, Chart, Detail, draw_chart
from .views import Views


class Survey:
    """Cameras are numbered in the order of their charts."""

    def __init__(self, charts: Sequence[Chart], detail: Detail) -> None:
        self.charts, self.leniency = list(charts), detail.leniency
        pixels = [chart.maps.flatten(0, 2) for chart in charts]
        self.table = torch.cat([pixels[0].new_zeros(1, CHANNELS), *pixels])  # row 0 answers for all that is unseen
        self.device = self.table.device
        self._start = torch.tensor([1] + [len(rows) for rows in pixels[:-1]], device=self.device).cumsum(0)
        self._pinhole = self.table.new_tensor([[c.focal, *c.centre, c.maps.shape[2], c.maps.shape[1]] for c in charts])
        drawn = [_draw_samples(chart, detail.samples) for chart in charts]
        self.samples = torch.stack([rows.T for rows, _ in drawn])  # [C, CHANNELS, N], in random order
        self.instants = torch.stack([instants for _, instants in drawn])  # [C, N]
        self.range = self.samples[:, DEPTH].median(1).values.clamp_min(0.01)  # [C] metres
        points = self.samples[:, POINT, :256].mT
        self.middle = points.median(1).values  # [C, 3]
        self.radius = (points - self.middle[:, None]).norm(dim=-1).median(1).values.clamp_min(0.01)  # [C] metres
        axes = torch.cat([torch.eye(3), -torch.eye(3)]).to(self.device)
        self.probes = self.middle[:, None] + self.radius[:, None, None] * axes  # [C, 6, 3] stand for a camera's points

    def __len__(self) -> int:
        return len(self.charts)

    def look_up(self, cameras: Tensor, points: Tensor, instants: Tensor) -> Tensor:
        """What cameras [E] saw towards points [E, 3, N] of their frames at instants [E, N]: [CHANNELS, E, N]."""
        focal, cx, cy, width, height = self._pinhole[cameras].T[..., None]
        x, y, z = points.unbind(1)
        zoom = focal / z.clamp_min(1e-4)
        u, v = torch.addcmul(cx, x, zoom).round_(), torch.addcmul(cy, y, zoom).round_()
        inside = u.minimum(width - 1 - u).minimum(v).minimum(height - 1 - v).minimum(z) >= 0
        pixel = torch.addcmul(u, torch.addcmul(v, instants, height), width)
        rows = (pixel.long() + self._start[cameras, None]) * inside
        return self.table.index_select(0, rows.flatten()).T.contiguous().view(CHANNELS, *rows.shape)


def draw_survey(cameras: Mapping[str, Camera], views: Views, detail: Detail, device: torch.device) -> Survey:
    """The cameras of `views`, in that order."""
    return Survey([draw_chart(cameras[name], own, detail, device) for name, own in views.items()], detail)


def _draw_samples(chart: Chart, count: int) -> tuple[Tensor, Tensor]:
    """Pixels [count, CHANNELS] and their instants, favouring what is rare in this view and what moves.

    A plain wall agrees with any other wall, so it gets little more say than one small, distinctive thing.
    """
    pixels = chart.maps.flatten(0, 2)
    measured = pixels[:, DEPTH].nonzero()[:, 0]
    if not len(measured):
        return pixels.new_zeros(count, CHANNELS), pixels.new_zeros(count)
    generator = torch.Generator().manual_seed(0)
    pool = measured[torch.randint(len(measured), (4 * count,), generator=generator).to(pixels.device)]
    rows = pixels[pool]
    weight = 1 / (torch.cat([_commonness(part, rows[:256]) for part in rows.split(2048)]) + 0.015)
    moving = rows[:, MOVING]
    weight *= 1 + moving * (0.5 * weight.sum() / (weight @ moving + 1e-6) - 1).clamp(0, 4)
    chosen = pool[torch.multinomial(weight.cpu(), count, generator=generator).to(pixels.device)]
    return pixels[chosen], (chosen // chart.maps[0, ..., 0].numel()).float()


def _commonness(rows: Tensor, others: Tensor) -> Tensor:
    """The share of `others` that have each row's colour and lie on one plane or one smooth curve with it."""
    (p, n), (q, m) = ((pixels[:, POINT], pixels[:, NORMAL]) for pixels in (rows, others))
    a, b = (torch.cat([pixels[:, NORMAL] / 1.56, pixels[:, COLOR] / 0.52], 1) for pixels in (rows, others))

    def dot(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(1, keepdim=True)

    one_a, one_b = torch.ones_like(p[:, :1]), torch.ones_like(q[:, :1])
    # Both tables are single products: 1 - |a - b|^2, and (p - q) . (n + m), which is 0 on a plane or a sphere.
    alike = torch.cat([2 * a, 1 - dot(a, a), -one_a], 1) @ torch.cat([b, one_b, dot(b, b)], 1).T
    off = torch.cat([p, n, dot(n, p), one_a], 1) @ (torch.cat([m, -q, one_b, -dot(m, q)], 1) / (0.35 * q[:, 2:])).T
    return alike.addcmul_(off, off, value=-1).clamp_min_(0).square_().mean(1)
