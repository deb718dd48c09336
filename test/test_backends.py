"""Choosing a back end, and finding its code."""

import shutil
import sys

import pytest
import torch
from tiny import tiny_rig

from geometry_or_tracker import backends
from geometry_or_tracker.backends import BackendSettings, ModelMissing, upstream
from geometry_or_tracker.cli import main
from geometry_or_tracker.lift import LifterSettings

SOURCE = upstream.Source("someone/thing", "0123456789")


@pytest.mark.parametrize(
    ("command", "option", "model"),
    [
        ("rectify", "--rectifier", "mapanything"),
        ("track", "--rectifier", "mapanything"),
        ("track", "--tracker", "mvtracker"),
    ],
)
def test_a_missing_model_is_one_line_that_says_how_to_install_it(
    scene_folder, tmp_path, capsys, monkeypatch, command, option, model
):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    assert main([command, str(scene_folder), option, model, "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{model} needs torchvision" in line and 'pip install ".[models]"' in line
    assert not list(tmp_path.iterdir())


def test_the_pinned_revision_is_downloaded_once_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(upstream, "ARCHIVE", tmp_path.as_uri() + "/{repository}/{revision}.zip")
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path / "hub"))
    with pytest.raises(ModelMissing, match=r"someone/thing at 0123456 cannot be downloaded .* model_code"):
        SOURCE.folder("")
    assert not list((tmp_path / "hub").iterdir())
    (tmp_path / "thing-0123456789").mkdir()
    (tmp_path / "thing-0123456789/code.py").touch()
    archive = shutil.make_archive(tmp_path / "someone/thing/0123456789", "zip", tmp_path, "thing-0123456789")
    assert (SOURCE.folder("") / "code.py").is_file()
    shutil.move(archive, tmp_path / "gone")
    assert [SOURCE.folder("")] == list((tmp_path / "hub").iterdir())


def test_a_checkout_is_on_the_path_only_while_it_is_imported(tmp_path):
    with pytest.raises(ModelMissing, match="thing is missing: clone"):
        SOURCE.folder(str(tmp_path))
    (tmp_path / "thing").mkdir()
    (tmp_path / "thing/a_model.py").write_text("import what_it_needs")
    before = list(sys.path)
    failure = pytest.raises(ModelMissing, match=r"what_it_needs.*pip install")
    with failure, upstream.importing("thing", ["torch"], [SOURCE], str(tmp_path)):
        __import__("a_model")
    assert sys.path == before


def test_the_lifter_gets_images_as_large_as_the_back_ends_need():
    chosen = [BackendSettings(), BackendSettings(tracker="mvtracker"), BackendSettings("mapanything")]
    assert [backends.color_width(each, LifterSettings(100)) for each in chosen] == [100, 512, None]
    assert backends.make_lifter(chosen[1], tiny_rig(), LifterSettings(100)).settings.cloud_width == 512
