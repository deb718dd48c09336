"""Conjugate gradients for the nodes' motions, preconditioned node by node and cluster by cluster.

It is one kernel of one row, as its many short stages would otherwise cost more to launch than to run.
"""

from typing import NamedTuple

from ..kernels import Array, Span, add, kernel, lanes, rows, sync
from ..kernels.vectors import ZERO, cross, dot, minus, plus, times, vector


class System(NamedTuple):
    """For N nodes with E springs each. Six numbers are a shift, then a turn about the node."""

    own: Array  # [N, 6, 7] H beside g, without the springs
    whole: Array  # [N, 6, 7] with them: the diagonal block beside the right-hand side
    links: Array  # [N, E]
    arms: Array  # [N, E, 3] where each spring wants its far end, relative to the node
    weights: Array  # [N, E]


class Clusters(NamedTuple):
    """The same problem with C rigid clusters."""

    member: Array  # [N] each node's cluster
    place: Array  # [N, 3] relative to the origin that the clusters turn about
    inverse: Array  # [6 C, 6 C]
    work: Array  # [2, 6 C] their loads, which are 0 between uses, and their twists


@kernel
def descend(span: Span, system: System, clusters: Clusters, vectors: Array, sums: Array) -> None:
    """Leaves the motions in `vectors`[0]. `vectors` [4, N, 6] and `sums` [iterations, 2] must be 0."""
    motion, direction, guess, pushed = vectors[0], vectors[1], vectors[2], vectors[3]
    whole = system.whole  # becomes the inverse block beside the residual
    for _ in rows(span):
        for n in lanes(len(whole)):
            _invert(whole[n])
        for iteration in range(len(sums)):
            _twist_clusters(whole, clusters)
            add(sums[iteration], 0, _precondition(whole, clusters, guess))
            sync()
            carry = sums[iteration, 0] / (sums[iteration - 1, 0] + 1e-20) if iteration else 0.0
            energy = 0.0
            for n in lanes(len(whole)):
                for i in range(6):
                    direction[n, i] = guess[n, i] + carry * direction[n, i]
                for i in range(6):
                    pushed[n, i] = _row_times(system.own[n, i], direction[n])
                    energy += pushed[n, i] * direction[n, i]
            sync()
            add(sums[iteration], 1, energy + _stretch(system, direction, pushed))
            sync()
            length = sums[iteration, 0] / (sums[iteration, 1] + 1e-20)
            for n in lanes(len(whole)):
                for i in range(6):
                    motion[n, i] += length * direction[n, i]
                    whole[n, i, 6] -= length * pushed[n, i]


def _invert(block: Array) -> None:
    """Gauss-Jordan, in place, on a positive definite [6, 6]."""
    for k in range(6):
        pivot = 1.0 / block[k, k]
        block[k, k] = 1.0
        for j in range(6):
            block[k, j] *= pivot
        for i in range(6):
            if i != k:
                factor = block[i, k]
                block[i, k] = 0.0
                for j in range(6):
                    block[i, j] -= factor * block[k, j]


def _row_times(row: Array, x: Array) -> float:
    return row[0] * x[0] + row[1] * x[1] + row[2] * x[2] + row[3] * x[3] + row[4] * x[4] + row[5] * x[5]


def _twist_clusters(whole: Array, clusters: Clusters) -> None:
    """The rigid motions of clusters that answer the residual."""
    load, twist = clusters.work[0], clusters.work[1]
    for n in lanes(len(whole)):
        force, first = (whole[n, 0, 6], whole[n, 1, 6], whole[n, 2, 6]), 6 * clusters.member[n]
        moment = cross(vector(clusters.place, n), force)
        for i in range(3):
            add(load, first + i, force[i])
            add(load, first + i + 3, whole[n, i + 3, 6] + moment[i])
    sync()
    for i in lanes(len(twist)):
        total, row = load[0] * 0.0, clusters.inverse[i]
        for j in range(len(load)):
            total += row[j] * load[j]
        twist[i] = total
    sync()
    for i in lanes(len(load)):
        load[i] = 0.0


def _precondition(whole: Array, clusters: Clusters, guess: Array) -> float:
    """Fill `guess`, and give these lanes' part of its product with the residual."""
    size, twist = 0.0, clusters.work[1]
    for n in lanes(len(whole)):
        first, block, (x, y, z) = 6 * clusters.member[n], whole[n], vector(clusters.place, n)
        a, b, c = twist[first + 3], twist[first + 4], twist[first + 5]
        rigid = (
            twist[first] + b * z - c * y,
            twist[first + 1] + c * x - a * z,
            twist[first + 2] + a * y - b * x,
            a,
            b,
            c,
        )
        for i in range(6):
            own = 0.0
            for j in range(6):
                own += block[i, j] * block[j, 6]
            guess[n, i] = own + rigid[i]
            size += guess[n, i] * block[i, 6]
    return size


def _stretch(system: System, direction: Array, pushed: Array) -> float:
    """Add the springs' answer to `direction` at both their ends, and give these lanes' part of the work done."""
    energy = 0.0
    for n in lanes(len(direction)):
        shift, turn, force, torque = (
            vector(direction, n),
            (direction[n, 3], direction[n, 4], direction[n, 5]),
            ZERO,
            ZERO,
        )
        for link in range(system.links.shape[1]):
            far, arm = system.links[n, link], vector(system.arms[n], link)
            stretch = minus(plus(shift, cross(turn, arm)), vector(direction, far))
            pull = times(system.weights[n, link], stretch)
            force, torque, energy = plus(force, pull), plus(torque, cross(arm, pull)), energy + dot(pull, stretch)
            for i in range(3):
                add(pushed[far], i, -pull[i])
        for i in range(3):
            add(pushed[n], i, force[i])
            add(pushed[n], i + 3, torque[i])
    return energy
