import json
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate.tables import Outcome, Table, as_markdown
from geometry_or_tracker.evaluate.tables.per_view import track_per_view
from geometry_or_tracker.geometry import lens
from geometry_or_tracker.lift import FeatureCloud


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def test_the_three_tables_and_the_plot(scene_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    assert main(["tables", str(scene_folder), "--frames", "4", "--out", str(tmp_path / "out")]) == 0
    printed, text = capsys.readouterr(), (tmp_path / "out/tables.md").read_text(encoding="utf-8")
    assert text in printed.out and printed.err.count("pip install") == 2
    for row in rows(text):
        assert row[-1].startswith("needs") == any(name in " ".join(row) for name in ("MapAnything", "MVTracker"))
    geometry, tracking, ablation, curve = (
        [entry["scenes"].get(str(scene_folder)) for entry in entries]
        for entries in json.loads((tmp_path / "out/tables.json").read_text()).values()
    )
    for name in ("cross_view_median_mm", "consistency_median_mm", "worst_camera_cm"):
        assert geometry[0][name] > 4 * geometry[1][name]
    assert tracking[3]["AJ_room"] > max(85, tracking[2]["AJ_room"], tracking[1]["AJ_room"])
    assert ["Builtin", "Builtin rectifier", f"{tracking[3]['AJ_room']:.1f}"] in [row[:3] for row in rows(text)]
    assert [figures is None for figures in ablation] == [True] * 6 + [False] * 2 and ablation[7]["AbsRel"] < 0.015
    assert np.all(np.diff([figures["worst_camera_cm"] for figures in curve]) > 1)
    assert curve[0]["AJ_tight"] > curve[-1]["AJ_tight"] + 10
    lines = ElementTree.parse(tmp_path / "out/plot.svg").findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [5, 5]


def test_a_scene_without_truth_gets_the_figures_that_need_none(scene_folder, tmp_path, capsys):
    shutil.copytree(scene_folder, tmp_path / "room", ignore=shutil.ignore_patterns("truth"))
    assert main(["tables", str(tmp_path / "room"), "--frames", "2", "--no-models", "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr()
    raw, rectified, _, _, true = rows(printed.out)[2:7]
    assert raw[1:3] == ["-", "-"] and float(raw[4]) > 4 * float(rectified[4])
    assert (raw[-1], true[-1]) == ("truth missing", "no true rig")
    assert "no plot" in printed.err and not (tmp_path / "out/plot.svg").exists()


@pytest.mark.parametrize(
    ("words", "cause"), [("--frames 1", "at least 2"), ("--rectifier mapanything", "each row"), ("", "already exists")]
)
def test_bad_requests_are_refused_before_any_work(scene_folder, capsys, words, cause):
    assert main(["tables", str(scene_folder), "--out", str(scene_folder), *words.split()]) == 1
    assert cause in capsys.readouterr().err


def test_a_mean_over_fewer_scenes_says_so():
    scenes = {"a": {"OA": 80, "unplaced": 1}, "b": {"OA": 90, "unplaced": 0}, "c": {"OA": np.inf, "unplaced": 0}}
    table = Table("Title", ("Row",), {"OA": "OA"}, {("one",): "trial"})
    _, cell, note = rows(as_markdown(table, {"trial": Outcome(scenes, {"d": "no poses given"})}))[2]
    causes = {f"{cause} in 1 of 4" for cause in ("no poses given", "nothing to compare", "cameras unplaced")}
    assert cell == "85.0" and set(note.split("; ")) == causes


def test_the_per_view_baseline_follows_a_sliding_texture():
    """The texture slides by 2 pixels of 1 cm a frame. The first view has no depth, and nor has frame 2."""
    noise = torch.rand(1, 1, 16, 24, generator=torch.Generator().manual_seed(0))
    texture = (255 * torch.nn.functional.interpolate(noise, scale_factor=4, mode="bilinear"))[0, 0].byte()
    xyz = torch.nn.functional.pad(lens.pixel_grid(64, 96) / 100, (0, 1), value=2.0).view(64, 96, 3)
    clouds = []
    for frame in range(4):
        points = torch.stack([xyz * torch.nan, xyz * (torch.nan if frame == 2 else 1)])
        rgb = texture.roll(2 * frame, 1)[None, ..., None].repeat(2, 1, 1, 3)
        clouds.append(FeatureCloud(frame, 0, points, rgb, rgb))
    found, seen = track_per_view(clouds, np.array([[0.4, 0.3, 2], [0.5, 0.2, 2]]), np.array([0, 1]))
    np.testing.assert_allclose(found[..., 0].T, [[0.4, 0.42, 0.42, 0.46], [np.nan, 0.5, 0.5, 0.54]], atol=1e-6)
    assert seen.T.tolist() == [[1, 1, 0, 1], [0, 1, 0, 1]]
