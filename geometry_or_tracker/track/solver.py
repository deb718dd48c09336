"""One Gauss-Newton step for all nodes at once: each node's own equations, joined by springs."""

import torch
from torch import Tensor

from ..geometry import rigid
from .graph import Springs
from .planar import cross, pick, planes

ITERATIONS = 8


def _spring_blocks(arm: Tensor, weight: Tensor) -> Tensor:
    """[N, 6, 6] stiffness against shift and turn, of springs with weights [E, N] that act at arms [3, E, N]."""
    identity = torch.eye(3, dtype=arm.dtype, device=arm.device)
    moment = arm * weight
    lever, second = rigid.skew(moment.sum(1).T), (moment[:, None] * arm).sum(2).movedim(-1, 0)
    shift = weight.sum(0)[:, None, None] * identity
    turn = second.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] * identity - second
    return torch.cat([torch.cat([shift, -lever], 2), torch.cat([lever, turn], 2)], 1)


class Solver:
    """Conjugate gradients, preconditioned node by node and cluster by cluster.

    The clusters let a few visible nodes move a whole body within a handful of iterations. Motions are [6, N] inside:
    a shift, then a turn about the node.
    """

    def __init__(self, springs: Springs, position: Tensor, rotation: Tensor) -> None:
        self._springs, self._links = springs, springs.links
        self._arm = springs.arms(rotation)  # [3, E, N]
        self._place = planes(position - position.mean(0)).double()  # a cluster moves by a twist about this origin
        self._factor: Tensor | None = None

    def step(self, equations: Tensor, miss: Tensor, weight: Tensor) -> Tensor:
        """Shifts and turns [N, 6], from nodes' equations [N, 6, 7] and springs' misses [3, E, N] and weights [E, N]."""
        own = equations[..., :6]
        diagonal = own + _spring_blocks(self._arm, weight)
        incoming = weight.new_zeros(len(own)).scatter_add_(0, self._links.flatten(), weight.flatten())
        diagonal.diagonal(dim1=1, dim2=2)[:, :3] += incoming[:, None]
        if self._factor is None:
            self._factor = self._factor_clusters(own, weight)
        own, inverse = planes(own), planes(torch.linalg.inv_ex(diagonal).inverse)

        left = planes(equations[..., 6]) + self._forces(miss * weight)
        motion, direction, size = torch.zeros_like(left), torch.zeros_like(left), left.new_ones(())
        for _ in range(ITERATIONS):
            guess = (inverse * left).sum(1) + self._solve_clusters(self._factor, left)
            size, before = (left * guess).sum().clamp_min(1e-20), size
            direction = guess + size / before * direction
            stretch = (
                cross(direction[3:, None], self._arm).add_(direction[:3, None]).sub_(pick(direction[:3], self._links))
            )
            pushed = (own * direction).sum(1) + self._forces(stretch.mul_(weight))
            length = size / (direction * pushed).sum().clamp_min(1e-20)
            motion, left = motion + length * direction, left - length * pushed
        return motion.T

    def _forces(self, pull: Tensor) -> Tensor:
        """[6, N] forces and torques on the nodes at both ends of springs that pull with [3, E, N]."""
        far = pull.new_zeros(3, pull.shape[-1]).scatter_add_(1, self._links.view(1, -1).expand(3, -1), pull.flatten(1))
        return torch.cat([pull.sum(1) - far, cross(self._arm, pull).sum(1)])

    def _factor_clusters(self, own: Tensor, weight: Tensor) -> Tensor:
        """The Cholesky factor [6C, 6C] of the problem in which every cluster is rigid."""
        cluster, count = self._springs.cluster, self._springs.clusters
        identity = torch.eye(6, dtype=torch.float64, device=own.device)
        spread = identity.repeat(len(own), 1, 1)
        spread[:, :3, 3:] = -rigid.skew(self._place.T)
        # A spring's stiffness, about the common origin, depends only on where its far end is.
        towards = spread.new_zeros(count, len(own))
        towards.view(-1).scatter_add_(0, (cluster * len(own) + self._links).flatten(), weight.flatten().double())
        blocks = (spread[:, :3].mT @ spread[:, :3]).flatten(1)
        between = spread.new_zeros(count, count, 36)
        source, end = towards.nonzero().T
        between.view(-1, 36).index_add_(0, source * count + cluster[end], blocks[end] * towards[source, end, None])
        matrix = -(between + between.transpose(0, 1))
        inner = (
            (1e-3 * identity)
            .flatten()
            .repeat(count, 1)
            .index_add_(0, cluster, (spread.mT @ own.double() @ spread).flatten(1))
        )
        matrix.view(-1, 36)[:: count + 1] += inner - matrix.sum(1)
        return torch.linalg.cholesky_ex(matrix.view(count, count, 6, 6).transpose(1, 2).reshape(6 * count, -1)).L

    def _solve_clusters(self, factor: Tensor, load: Tensor) -> Tensor:
        """The rigid motions of clusters [6, N] that answer forces and torques [6, N]."""
        cluster, load = self._springs.cluster, load.double()
        load[3:] += torch.linalg.cross(self._place, load[:3], dim=0)
        total = load.new_zeros(self._springs.clusters, 6).scatter_add_(0, cluster[:, None].expand(-1, 6), load.T)
        half = torch.linalg.solve_triangular(factor, total.view(-1, 1), upper=False)
        twist = planes(torch.linalg.solve_triangular(factor.mT, half, upper=True).view(-1, 6).index_select(0, cluster))
        twist[:3] += torch.linalg.cross(twist[3:], self._place, dim=0)
        return twist.float()
