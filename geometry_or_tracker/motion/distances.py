"""Distances between named tracks."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray


def pair_distances(
    pairs: Sequence[Sequence[str]], ids: NDArray, labels: Sequence[str], positions: NDArray
) -> NDArray[np.float64]:
    """[pairs] metres. Where several tracks share a name, the closest two different tracks count."""
    if not pairs:
        return np.zeros(0)
    rows = rows_by_name({name for pair in pairs for name in pair}, ids, labels)
    followed = np.isfinite(positions).all(1)
    return np.array([_closest(positions, *(rows[name][followed[rows[name]]] for name in pair)) for pair in pairs])


def rows_by_name(names: Collection[str], ids: NDArray, labels: Sequence[str]) -> dict[str, NDArray[np.intp]]:
    """The tracks that answer to each name: their label, or their id as `#12`."""
    rows: dict[str, list[int]] = {name: [] for name in names}
    for row, (id_, label) in enumerate(zip(ids.tolist(), labels, strict=True)):
        for name in rows.keys() & (label, f"#{id_}"):
            rows[name].append(row)
    return {name: np.array(found, np.intp) for name, found in rows.items()}


def _closest(positions: NDArray, these: NDArray[np.intp], those: NDArray[np.intp]) -> float:
    from scipy.spatial import KDTree

    if not (len(these) and len(those)):
        return np.nan
    distances, nearest = KDTree(positions[those]).query(positions[these], 2)  # the nearest may be the track itself
    least = np.where(those[nearest[:, 0]] == these, distances[:, 1], distances[:, 0]).min()
    return float(least) if np.isfinite(least) else np.nan
