"""Which trial stands in which row."""

from dataclasses import dataclass, replace

from ...backends.settings import INPUTS, BackendSettings
from .trials import PER_VIEW, RAW, RECTIFIED, TRUE, WITHOUT_POSES, Trial

SWEEP = (0.0, 0.5, 1.0, 2.0, 4.0)  # degrees
_TRACKING = {"AJ_room": "AJ", "delta_room": "δ avg", "OA": "OA", "MTE_cm": "MTE, cm"}
_TIGHT = {"AJ_tight": "AJ tight", "delta_tight": "δ tight"}
_GEOMETRY = {
    "cross_view_mean_mm": "Mean, mm",
    "cross_view_median_mm": "Median, mm",
    "consistency_mean_mm": "Mean without truth, mm",
    "consistency_median_mm": "Median without truth, mm",
    "overlap": "Overlap",
    "worst_placed_cm": "Worst camera, cm",
    "unplaced": "Unplaced",
}


@dataclass(frozen=True)
class Table:
    """Each row has some words, under `headings`, and then its trial's figures."""

    title: str
    headings: tuple[str, ...]
    figures: dict[str, str]  # name: heading
    rows: dict[tuple[str, ...], Trial]


def paper_tables(chosen: BackendSettings) -> list[Table]:
    """Only the places of the models, MVTracker's settings and the tracker of Table 3 are taken from `chosen`."""
    builtin = replace(chosen, rectifier="builtin")
    verified = replace(chosen, rectifier="mapanything", mapanything_inputs="rgb+k+depth")
    verified = replace(verified, mapanything_poses="verified", mapanything_depth="missing")
    paper = replace(verified, mapanything_poses="direct", mapanything_depth="all")
    geometries = {
        "Raw": Trial(RAW, builtin),
        "Builtin rectifier": Trial(RECTIFIED, builtin),
        "MapAnything": Trial(RECTIFIED, paper),
        "MapAnything, verified": Trial(RECTIFIED, verified),
        "True": Trial(TRUE, builtin),
    }
    return [
        Table("Table 1. Cross-view depth error", ("Geometry",), _GEOMETRY, {(n,): t for n, t in geometries.items()}),
        _tracking(geometries),
        _ablation(builtin, paper),
    ]


def sweep(chosen: BackendSettings) -> list[Trial]:
    """The true rig, turned more and more wrong."""
    return [Trial(TRUE, replace(chosen, rectifier="builtin"), chosen.tracker, degrees) for degrees in SWEEP]


def _tracking(geometries: dict[str, Trial]) -> Table:
    trackers = {
        ("Lucas-Kanade, per view", PER_VIEW): ("Raw", "Builtin rectifier"),
        ("Builtin", "builtin"): ("Raw", "Builtin rectifier", "True"),
        ("MVTracker", "mvtracker"): ("Raw", "Builtin rectifier", "MapAnything"),
    }
    rows: dict[tuple[str, ...], Trial] = {
        (label, name): replace(geometries[name], tracker=tracker)
        for (label, tracker), names in trackers.items()
        for name in names
    }
    return Table("Table 2. Tracking", ("Tracker", "Geometry"), _TRACKING | _TIGHT, rows)


def _ablation(builtin: BackendSettings, paper: BackendSettings) -> Table:
    tracker = builtin.tracker
    rows: dict[tuple[str, ...], Trial] = {}
    for inputs in INPUTS:
        rows[_words("MapAnything", inputs)] = Trial(RECTIFIED, replace(paper, mapanything_inputs=inputs), tracker)
    rows[_words("Builtin", "rgb+k+pose+depth")] = Trial(RECTIFIED, builtin, tracker)
    rows[_words("Builtin", "rgb+k+depth")] = Trial(WITHOUT_POSES, builtin, tracker)
    title, figures = f"Table 3. Inputs of the rectifier (tracker: {tracker})", {"AbsRel": "AbsRel", "RMSE_m": "RMSE, m"}
    return Table(title, ("Rectifier", "RGB", "K", "Pose", "Depth"), figures | _TRACKING, rows)


def _words(rectifier: str, inputs: str) -> tuple[str, ...]:
    return rectifier, *("✓" if name in inputs.split("+") else "✗" for name in ("rgb", "k", "pose", "depth"))
