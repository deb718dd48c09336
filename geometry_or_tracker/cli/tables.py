"""Produce the paper's three tables for a set of scenes: raw against rectified geometry, tracking with and without
rectification beside a per-view baseline, and the rectifier's inputs. Also plots tracking against calibration error.
A scene is a recording, whose truth/ folder may hold rig.json, <camera>.png and tracks.npz. Rows that need a model
that is not installed say so. --tracker chooses the tracker of Table 3 and of the plot.
"""

import argparse
import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..backends import BackendSettings
from ..evaluate.tables import Outcome, Scene, Table, Trial, Trials, as_markdown, as_svg, paper_tables, sweep
from ..geometry import InputError
from ..recordings.outputs import new_folder
from .options import add_command, add_device, add_settings, read_settings
from .progress import counted

_PLOTTED = ("Raw", "Builtin rectifier", "MapAnything")  # rows of Table 1
_log = logging.getLogger(__name__)


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    parser = add_command(
        subparsers, "tables", __doc__, "room1 room2 room3 --out results", "scenes/* --tracker mvtracker --out paper"
    )
    parser.add_argument("scenes", type=Path, nargs="+", metavar="RECORDING", help="the scenes to average over")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="a new one, for tables.md, tables.json and plot.svg"
    )
    parser.add_argument("--frames", type=int, metavar="N", help="use only the first frames of each scene")
    parser.add_argument("--no-models", dest="models", action="store_false", help="leave out the two models' rows")
    add_device(parser)
    add_settings(parser, BackendSettings)


def run(args: argparse.Namespace) -> int:
    """Run every trial, then print the tables and write the files."""
    backends = _checked_settings(args)
    scenes = [Scene(path, args.frames) for path in dict.fromkeys(args.scenes)]
    tables, curve = paper_tables(backends), sweep(backends)
    marks = {name: replace(tables[0].rows[name,], tracker=backends.tracker) for name in _PLOTTED}
    wanted = [*(trial for table in tables for trial in table.rows.values()), *curve, *marks.values()]
    with new_folder(args.out) as draft:
        trials = Trials(backends, args.device, args.models)
        for model, advice in trials.absent.items() if args.models else ():
            _log.warning(f"the rows of {model} stay empty: {advice}")
        outcomes = trials.run(scenes, wanted, lambda items, title: counted(items, title, unit="trial"))
        text = "\n".join(as_markdown(table, outcomes) for table in tables)
        print(text)
        draft.mkdir()
        (draft / "tables.md").write_text(text, encoding="utf-8")
        (draft / "tables.json").write_text(_as_json(tables, curve, outcomes), encoding="utf-8")
        if plot := as_svg([outcomes[trial] for trial in curve], {name: outcomes[t] for name, t in marks.items()}):
            (draft / "plot.svg").write_text(plot, encoding="utf-8")
        else:
            _log.warning("there is no plot: it needs truth/rig.json, truth/tracks.npz and the chosen tracker")
    print(f"Wrote {', '.join(sorted(file.name for file in args.out.iterdir()))}: {args.out}")
    return 0


def _checked_settings(args: argparse.Namespace) -> BackendSettings:
    if args.frames is not None and args.frames < 2:
        raise InputError(f"--frames must be at least 2, not {args.frames}")
    backends, default = read_settings(args, BackendSettings), BackendSettings()
    for name in ("rectifier", "mapanything_inputs", "mapanything_poses", "mapanything_depth"):
        if getattr(backends, name) != getattr(default, name):
            raise InputError(f"leave out --{name.replace('_', '-')}: each row of the tables has its own")
    return backends


def _as_json(tables: Sequence[Table], curve: Sequence[Trial], outcomes: Mapping[Trial, Outcome]) -> str:
    """Every figure of every scene."""

    def entry(words: Mapping[str, object], trial: Trial) -> dict[str, object]:
        scenes = {
            scene: {name: value if math.isfinite(value) else None for name, value in figures.items()}
            for scene, figures in outcomes[trial].scenes.items()
        }
        return {**words, "scenes": scenes, "not_run": outcomes[trial].notes}

    rows = {
        table.title: [entry(dict(zip(table.headings, row, strict=True)), trial) for row, trial in table.rows.items()]
        for table in tables
    }
    return json.dumps(rows | {"Plot": [entry({"degrees": trial.degrees}, trial) for trial in curve]}, indent=1)
