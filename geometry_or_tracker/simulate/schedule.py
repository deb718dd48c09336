"""Who is where when.

Time is cut into episodes that begin and end with everyone at their own station, so that any instant can be reached
without planning what came before. Within one, errands are tried at random and kept if they meet nobody.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.ndimage import distance_transform_edt, gaussian_filter, gaussian_filter1d, map_coordinates
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from .patterns import Array
from .room import AISLE, Room, Station
from .shading import occupancy

EPISODE = 60.0  # seconds
_TICK = 0.1  # seconds between planned poses
_TICKS = round(EPISODE / _TICK)
_CELL = 0.1  # metres
_APART = 0.68  # metres between the middles of two people, or a person and the trolley
_CLEAR = 0.3  # metres from the middle of a walker to the furniture
_TROLLEY_AHEAD = 0.78  # metres along the aisle


class FloorPlan:
    """Routes that keep clear of the furniture."""

    def __init__(self, room: Room) -> None:
        self._low = room.low[:2]
        counts = np.array([*np.ceil((room.high - room.low)[:2] / _CELL), 18], int)
        solid = occupancy(room.parts, room.low + np.array([0, 0, 0.1]), counts, _CELL, _CELL / 2).any(-1)
        self._clearance = distance_transform_edt(~solid) * _CELL
        self._cells = np.indices(solid.shape).reshape(2, -1).T * _CELL + self._low

    def clearance(self, places: Array) -> Array:
        """Metres [N] from places [N, 2] to the nearest furniture or wall."""
        return map_coordinates(self._clearance, ((places - self._low) / _CELL).T, order=1)

    def graph(self, rng: Generator, avoid: Array) -> coo_matrix:
        """Costs of the steps between cells: high near furniture and places [N, 2], and with a random taste."""
        shape = self._clearance.shape
        taste = gaussian_filter(rng.standard_normal(shape), 7)
        cost = np.exp(0.35 * taste / taste.std()) + 60 * np.maximum(0.6 - self._clearance, 0) ** 2
        crowd = np.maximum(0.95 - np.linalg.norm(self._cells[:, None] - avoid, axis=-1), 0).sum(1)
        cost = cost.ravel() + 60 * crowd**2 + 1e3 * (self._clearance.ravel() < _CLEAR)
        cell = np.arange(cost.size).reshape(shape)[1:-1, 1:-1].ravel()
        steps = [(0, 1), (1, 0), (1, 1), (1, -1)]
        ends = [cell + dx * shape[1] + dy for dx, dy in steps]
        weights = [(cost[cell] + cost[end]) * np.hypot(*step) for step, end in zip(steps, ends, strict=True)]
        return coo_matrix((np.concatenate(weights), (np.tile(cell, 4), np.concatenate(ends))), (cost.size,) * 2).tocsr()

    def route(self, graph: coo_matrix, start: Station, end: Station) -> Array:
        """A smooth line [N, 2] between two stations."""
        ends = np.array([[start.x, start.y], [end.x, end.y]])
        first, last = np.ravel_multi_index(
            tuple(np.rint((ends - self._low) / _CELL).astype(int).T), self._clearance.shape
        )
        towards, cells = dijkstra(graph, False, last, True)[1], [first]
        while cells[-1] != last:
            cells.append(towards[cells[-1]])
        line = np.vstack([ends[0], self._cells[cells[1:-1]], ends[1]])
        mirrored = np.pad(line, ((12, 12), (0, 0)), "reflect", reflect_type="odd")  # keeps the ends in place
        return gaussian_filter1d(mirrored, 2.5, axis=0)[12:-12]


class Schedule:
    """Poses are x, y, heading and work. From three staff on, the last pushes the trolley, whose pose follows theirs."""

    def __init__(self, room: Room, staff: int, rng: Generator) -> None:
        self.has_trolley = staff >= 3
        self._room, self._plan, self._seed = room, FloorPlan(room), int(rng.integers(2**32))
        walkers = staff - self.has_trolley
        self.surgeons = min((walkers + 1) // 2, 4)
        places = np.array([[station.x, station.y] for station in room.wall_stations])
        free = [s for s, gap in zip(room.wall_stations, self._plan.clearance(places), strict=True) if gap > 0.4]
        self._homes = room.table_stations[: self.surgeons]
        for index in rng.permutation(len(free)):
            if len(self._homes) < walkers and all(_distance(free[index], home) > 1.2 for home in self._homes):
                self._homes.append(free[index])
        self._goals = [*free, *room.table_stations[self.surgeons :], *[room.outside] * 3]
        homes = np.array([[home.x, home.y] for home in self._homes])
        self._graphs = [self._plan.graph(rng, homes) for _ in range(3)]
        self._aisle_start, self._aisle_turn = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        self._episode = lru_cache(3)(self._plan_episode)

    def poses(self, time: float) -> Array:
        """[staff + trolley, 4] at any second from 0 on. Headings may jump by whole turns."""
        episode, rest = divmod(time, EPISODE)
        tick, share = divmod(rest / _TICK, 1)
        before, after = self._episode(int(episode))[:, int(tick) : int(tick) + 2].transpose(1, 0, 2)
        return before + share * (after - before)

    def lively_time(self) -> float:
        """A second of the first episode at which many are in the room and keep walking for a while."""
        places = self._episode(0)[..., :2]
        inside = ((places < self._room.reach[:2]) & (places > -self._room.reach[2:])).all(-1)[:, 1:]
        speeds = np.linalg.norm(np.diff(places, axis=1), axis=-1) / _TICK
        activity = (np.minimum(speeds, 0.6) * inside + inside).sum(0)
        ahead = np.correlate(activity, np.exp(-np.arange(60) / 25))
        return float(20 + ahead[20:].argmax()) * _TICK

    def _plan_episode(self, episode: int) -> Array:
        """Poses [staff + trolley, ticks + 2, 4]."""
        rng = np.random.default_rng([self._seed, episode])
        poses = np.stack([np.tile(_pose(home), (_TICKS + 2, 1)) for home in self._homes])
        if self.has_trolley:
            poses = np.concatenate([poses, self._round_of_the_aisle(rng)])
        free_from = rng.integers(1, 30, len(self._homes))
        for _ in range(8):
            for person in reversed(range(len(self._homes))):
                if free_from[person] < _TICKS - 80 and (person or len(self._homes) == 1):  # the head surgeon stays
                    free_from[person] = self._try_errand(rng, poses, person, free_from[person])
        poses[..., 2] = np.unwrap(poses[..., 2])
        return poses

    def _try_errand(self, rng: Generator, poses: Array, person: int, earliest: int) -> int:
        """Enter an errand in `poses` if there is a time for it. Returns the tick from which the person is free."""
        home = self._homes[person]
        goals = [self._goals[index] for index in rng.choice(len(self._goals), rng.integers(1, 3), replace=False)]
        stops, legs, speed = [home, *goals, home], [], rng.uniform(0.7, 1.15)
        for start, end in pairwise(stops):
            if _distance(start, end) < 1:
                return earliest
            line = self._plan.route(self._graphs[rng.integers(len(self._graphs))], start, end)
            gaps = self._plan.clearance(line)
            if gaps.min() < min(_CLEAR, gaps[0], gaps[-1]) - 0.01:  # a station itself may be a tight spot
                return earliest
            legs += [_walk(line, start, end, speed), np.tile(_pose(end), (int(rng.integers(5, 35)), 1))]
        errand, others = np.concatenate(legs), np.delete(poses, person, 0)[..., :2]
        for start_tick in range(earliest, min(earliest + 150, _TICKS - len(errand)), 5):
            during = slice(start_tick, start_tick + len(errand))
            if np.square(others[:, during] - errand[:, :2]).sum(-1).min(initial=np.inf) > _APART**2:
                poses[person, during] = errand
                return during.stop + (100 if person < self.surgeons else 0)
        return earliest

    def _round_of_the_aisle(self, rng: Generator) -> Array:
        """Poses [2, ticks + 2, 4] of the porter and the trolley: two laps with some stops."""
        angle = self._aisle_start + self._aisle_turn * np.linspace(0, 6 * np.pi, 1200)
        circle = np.stack([np.cos(angle), np.sin(angle)], 1)
        line = AISLE * circle / ((np.abs(circle) ** 3).sum(1, keepdims=True)) ** (1 / 3)
        lap = _lengths(line)[-1] / 3
        pace = np.ones(_TICKS + 2)
        for start in rng.integers(40, _TICKS - 80, 3):
            pace[start : start + rng.integers(30, 70)] = 0
        pace[:15] = pace[-15:] = 0
        travelled = np.cumsum(gaussian_filter1d(pace, 4))
        travelled *= 2 * lap / travelled[-1]
        porter, back, front = (_along(line, travelled + ahead) for ahead in (0, 0.5, 2 * _TROLLEY_AHEAD - 0.5))
        trolley, work = (back + front) / 2, np.zeros(len(pace))
        headings = [np.arctan2(*(to - place).T[::-1]) for place, to in ((porter, back), (back, front))]
        return np.stack([np.column_stack([porter, headings[0], work]), np.column_stack([trolley, headings[1], work])])


def ease(share: Array | float) -> Array:
    """0 to 1 with a gentle start and stop, and level outside that range."""
    share = np.minimum(np.maximum(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _walk(line: Array, start: Station, end: Station, speed: float) -> Array:
    """Poses [ticks, 4]: lower the hands, turn, walk the line, turn to the station and begin work."""
    length = _lengths(line)[-1]
    time = np.arange(0, length / speed + 3.4, _TICK)
    left = time[-1] - time
    travelled = np.cumsum(ease((time - 1.2) / 1.0) * ease((left - 1.2) / 1.0))
    travelled *= length / travelled[-1]
    ahead = _along(line, travelled + 0.2) - _along(line, travelled - 0.2)
    heading = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    first, last = (np.angle(np.exp(1j * turn)) for turn in (start.heading - heading[0], end.heading - heading[-1]))
    heading += first * (1 - ease((time - 0.4) / 1.6)) + last * (1 - ease((left - 0.4) / 1.6))
    work = start.work * (1 - ease(time / 0.9)) + end.work * (1 - ease(left / 0.9))
    return np.column_stack([_along(line, travelled), heading, work])


def _lengths(line: Array) -> Array:
    return np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def _along(line: Array, travelled: Array) -> Array:
    lengths = _lengths(line)
    return np.stack([np.interp(travelled, lengths, coordinate) for coordinate in line.T], 1)


def _pose(station: Station) -> Array:
    return np.array([station.x, station.y, station.heading, station.work])


def _distance(a: Station, b: Station) -> float:
    return float(np.hypot(a.x - b.x, a.y - b.y))
