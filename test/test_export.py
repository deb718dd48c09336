"""`export` to CSV."""

import csv
from pathlib import Path

import numpy as np
import pytest
from made_up import tracks_at, write_log
from tiny import tiny_rig

from geometry_or_tracker.cli import main
from geometry_or_tracker.motion.tables import as_text

LABELS = ("=1+1", 'Säge, "groß"', "007", "")


def export(words):
    return main(["export", *words.split()])


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """For 2 s, track 0 goes along x at 1 m/s, 1 rests, 2 is lost, and 3 has neither label nor body."""
    monkeypatch.chdir(tmp_path)
    fields = {"states": [0, 1, 2, 0], "body_ids": [4, 7, 7, -1], "velocities": [[1, 0, 0]] + [[0, 0, 0]] * 3}
    instants = [
        tracks_at(t / 10, [[t / 10, 0, 0], [0, 1.5, 0], [np.nan] * 3, [-1, -1, -1]], 3, LABELS, **fields)
        for t in range(21)
    ]
    write_log("t.sqlite", [tiny_rig()], instants)


def test_the_tables_hold_the_figures():
    assert export("t.sqlite --out t.csv --summary s.csv --bodies b.csv --distances d.csv --pair =1+1 #1") == 0
    moving, resting, lost, plain = table("t.csv")[-4:]
    assert (
        ",".join(moving.values())
        == "20,2.0000,0,'=1+1,4,2.0000,0.0000,0.0000,1.0000,visible,1.0000,2.0000,0.0000,2.0000"
    )
    assert (resting["label"], resting["state"], resting["rest_time_s"]) == (LABELS[1], "occluded", "2.0000")
    assert (lost["label"], lost["x_m"], lost["speed_m_s"], lost["followed_time_s"]) == ("'007", "", "", "0.0000")
    assert (plain["label"], plain["body"], plain["x_m"]) == ("", "", "-1.0000")
    summary = {(row["kind"], row["id"]): (row["path_length_m"], row["mean_speed_m_s"]) for row in table("s.csv")}
    assert len(summary) == 6 and summary["track", "0"] == summary["body", "4"] == ("2.0000", "1.0000")
    assert [row["speed_m_s"] for row in table("b.csv")[-2:]] == ["1.0000", "0.0000"]
    assert list(table("d.csv")[-1].values()) == ["20", "2.0000", "'=1+1", "'#1", "2.5000"]


def test_a_log_and_its_npz_give_the_same_stretch():
    assert export("t.sqlite --out t.npz") == 0
    for name in ("sqlite", "npz"):
        assert export(f"t.{name} --first 5 --last 9 --out {name}.csv") == 0
    assert table("sqlite.csv") == table("npz.csv")
    assert [row["frame"] for row in table("npz.csv")[::4]] == list("56789")


@pytest.mark.parametrize(
    "label", ["=A1", "+1", "-cmd", "@SUM(1)", " =A1", "\t=A1", "'quoted", "007", "1-2", "1e5", "MARCH1", "5%", "true"]
)
def test_what_a_spreadsheet_would_evaluate_is_marked_as_text(label):
    assert as_text(label).startswith("'") and as_text(label).replace("'", "") == label.replace("'", "")


def test_other_labels_are_left_alone_and_no_formula_follows_a_separator():
    for label in ("", "saw", "1st assistant", "tip-2", "a=b", "Säge; klein", "may", "tray 3"):
        assert as_text(label) == label
    assert as_text("a;=1+1\n@x") == "a;'=1+1\n'@x"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name something to write"),
        ("--out t.xlsx", "unknown suffix"),
        ("--out a.csv --summary ./a.csv", "same name"),
        ("--summary t.sqlite", "is an input"),
        ("--distances d.csv", "go together"),
        ("--out a.npz --distances d.csv --pair 007 0007", "did you mean '007'"),
        ("--distances d.csv --pair #0 #9", "unknown track '#9'"),
        ("--summary s.csv --jitter -1", "jitter must be above 0"),
        ("--summary s.csv --first 30", "no frames in that range"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(capsys, words, cause):
    assert export(f"t.sqlite {words}") == 1
    assert cause in capsys.readouterr().err
    assert [file.name for file in Path().iterdir()] == ["t.sqlite"]
