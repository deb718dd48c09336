"""The adapters on the models' own code, with random weights. That proves frames, shapes and state, but no accuracy.

These run where the `models` extra is installed and MODEL_CODE names a folder of checkouts; see docs/models.md.
"""

import os
import shutil
from functools import partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pytest
import torch
from stand_ins import ROUND_TRIPS, check_round_trip

from geometry_or_tracker.backends import BackendSettings, make_lifter, make_tracker, mapanything, preload, upstream
from geometry_or_tracker.backends.mapanything.predict import predict
from geometry_or_tracker.backends.mvtracker import scene
from geometry_or_tracker.backends.mvtracker.network import untrained
from geometry_or_tracker.backends.settings import INPUTS
from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate import rig_errors, score_tracks
from geometry_or_tracker.evaluate.tracks import THRESHOLDS
from geometry_or_tracker.geometry import InputError, lens, read_rig, rigid
from geometry_or_tracker.simulate import Simulation, SimulationSettings
from geometry_or_tracker.track import Query

CODE = os.environ.get("MODEL_CODE", "")
CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not CODE, reason="MODEL_CODE does not name the models' checkouts")


@pytest.fixture(scope="module")
def mvtracker_weights(tmp_path_factory):
    """The published architecture. Its output layers start near zero, so they are enlarged until tracks move."""
    torch.manual_seed(0)
    network, path = untrained(CODE), tmp_path_factory.mktemp("weights") / "mvtracker.pth"
    for name, values in network.updateformer.flow_head.named_parameters():
        if name.endswith("weight"):
            torch.nn.init.normal_(values, std=0.03)
    torch.save({"model": network.state_dict()}, path)
    return str(path)


@pytest.fixture(scope="module")
def mapanything_weights(tmp_path_factory):
    """Upstream's configuration, made narrow and shallow, and saved as its checkpoints are."""
    small = ["encoder.size=small", "encoder.keep_first_n_layers=1", "pred_head.feature_head.feature_dim=16"]
    small += [f"info_sharing.module_args.{each}" for each in ("dim=384", "num_heads=6", "depth=3", "indices=[0,1]")]
    folder, sources = tmp_path_factory.mktemp("weights"), [upstream.MAPANYTHING, upstream.DINOV2]
    with upstream.importing("mapanything", mapanything.network.PACKAGES, sources, CODE):
        hydra, models = import_module("hydra"), import_module("mapanything.models")
        with hydra.initialize_config_dir(str(sources[0].folder(CODE) / "configs"), version_base=None):
            config = hydra.compose(overrides=["+model=mapanything", *(f"model.{each}" for each in small)]).model
        torch.manual_seed(0)
        with patch.object(torch.hub, "load", mapanything.network.bare_encoder):
            model = models.init_model("mapanything", config.model_config)
    last = model.dpt_regressor_head.conv2[-1]  # ray x, y and z, depth, confidence, mask
    last.weight.data *= 0.01
    last.bias.data = torch.tensor([0.0, 0, 1, 1, 0, 5])  # or everything is masked
    model.save_pretrained(
        folder, config=import_module("omegaconf").OmegaConf.to_container(config.model_config, resolve=True)
    )
    return str(folder)


@pytest.fixture(scope="module")
def clip():
    return Simulation(SimulationSettings(seed=1, cameras=2, width=176, frames=21, tracks=12, hints="true"))


@pytest.mark.parametrize("frames", [12, 21])
def test_streaming_mvtracker_gives_its_own_whole_clip_output(mvtracker_weights, clip, frames, monkeypatch):
    """Random weights blow up any rounding, so both get the same bits, in the same order and batches."""
    backends = BackendSettings(
        tracker="mvtracker", model_code=CODE, mvtracker_weights=mvtracker_weights, mvtracker_iterations=2
    )
    rig, queries, pushed = clip.true_rig, clip.queries(), []
    queries += [Query(queries[0].at, frame) for frame in (11, 12, 19) if frame < frames]
    lifter, streaming = make_lifter(backends, rig, device="cpu"), make_tracker(backends, rig, device="cpu")
    push, model = streaming._stream.push, streaming._network
    monkeypatch.setattr(streaming._stream, "push", lambda *given: pushed.append(given) or push(*given))
    streaming.add(queries)
    results = [tracks for index in range(frames) for tracks in streaming.step(lifter.step(clip.frame(index)))]
    results += streaming.flush()

    images, ids, points = zip(*pushed, strict=True)
    rgb, depth, K, poses = (torch.stack([vars(each)[key] for each in images], 1)[None] for key in vars(images[0]))
    asked = torch.cat([torch.nn.functional.pad(new, (1, 0), value=frame) for frame, new in enumerate(points)])
    monkeypatch.setattr(model, "fnet_fwd", lambda x, _: torch.cat([model.fnet(one[None]) for one in x.flatten(0, 2)]))
    monkeypatch.setattr(torch, "sort", partial(torch.sort, stable=True))
    with torch.inference_mode():
        whole = model(rgb, depth, asked[None], K, rigid.invert(poses)[..., :3, :], iters=2)
    columns, room_from_scene = torch.cat(ids).argsort()[-len(queries) :], streaming._scene_from_room.inverse()
    xyz, visibility = rigid.transform(room_from_scene, whole["traj_e"][0, :, columns]), whole["vis_e"][0, :, columns]
    starts = [query.at for query in queries]
    np.testing.assert_allclose(rigid.transform(room_from_scene, asked[columns, 1:]), starts, atol=1e-4)
    assert len(results) == frames and np.linalg.norm(results[-1].positions - starts, axis=1).min() > 0.005
    for frame, tracks in enumerate(results):
        np.testing.assert_allclose(tracks.positions, xyz[frame, tracks.ids.astype(int)], atol=1e-6)
        np.testing.assert_allclose(tracks.visibility, visibility[frame, tracks.ids.astype(int)], atol=1e-6)


def test_upstream_lifts_our_images_to_our_points(mvtracker_weights, clip):
    """At a stride of 1 its cloud is the lifter's, which proves the conventions of K, pose and depth."""
    cloud = make_lifter(BackendSettings(), clip.true_rig, device="cpu").step(clip.frame(0))
    scene_from_room = scene.normalization(clip.true_rig, cloud)
    images = scene.images_of(clip.true_rig, cloud, scene_from_room, (132, 176))
    parts = images.rgb, images.depth, images.K, rigid.invert(images.scene_from_camera)[:, :3]
    lift = import_module("mvtracker.models.core.model_utils").init_pointcloud_from_rgbd
    theirs, ours = lift(*(part[None, :, None] for part in parts), stride=1)[0][0], cloud.xyz.flatten(0, 2)
    assert (rigid.transform(scene_from_room.inverse(), theirs) - ours).nan_to_num().abs().max() < 1e-3


@pytest.mark.parametrize("name", THRESHOLDS)
def test_our_figures_are_those_of_mvtracker_s_own_scorer(name):
    rng = np.random.default_rng(0)
    xyz, start, visible = np.float32(rng.normal(size=(30, 40, 3))), rng.integers(0, 10, 40), rng.random((30, 40)) < 0.8
    found, said = np.float32(rng.normal(xyz, 0.1)), rng.random(visible.shape) < 0.7
    queried = start, np.arange(40)
    visible[queried], found[queried] = True, xyz[queried]
    with upstream.importing("mvtracker", [], [upstream.MVTRACKER], CODE):
        scorer = import_module("mvtracker.evaluation.metrics").compute_metrics
    given = np.column_stack([np.float32(start), xyz[queried]]), ~visible, xyz, ~said, found
    theirs = scorer(*(torch.tensor(array)[None] for array in given), distance_thresholds=THRESHOLDS[name])
    ours = score_tracks(found, said, {"xyz": xyz, "visible": visible, "start": start})
    keys = {f"AJ_{name}": "average_jaccard", f"delta_{name}": "average_pts_within_thresh"}
    for figure, key in (keys | {"OA": "occlusion_accuracy", "MTE_cm": "mte_visible"}).items():
        assert ours[figure] == pytest.approx(100 * float(theirs[f"{key}_per_track"].mean()), abs=1e-3)


def test_incomplete_weights_are_refused(mvtracker_weights, mapanything_weights, tmp_path):
    torch.save(dict(list(torch.load(mvtracker_weights)["model"].items())[:5]), tmp_path / "part.pth")
    (tmp_path / "page.pth").write_text("<html>")
    for name in ("part.pth", "page.pth", "absent.pth"):
        with pytest.raises(InputError, match=name):
            preload(BackendSettings(tracker="mvtracker", model_code=CODE, mvtracker_weights=str(tmp_path / name)))
    settings = BackendSettings("mapanything", model_code=CODE, mapanything_weights=str(tmp_path))
    with pytest.raises(InputError, match=r"config\.json"):
        preload(settings)
    (tmp_path / "config.json").symlink_to(f"{mapanything_weights}/config.json")
    import_module("safetensors.torch").save_file({"scale_token": torch.zeros(384)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"model\.safetensors lacks"):
        preload(settings)


@pytest.fixture(scope="module")
def network(mapanything_weights):
    return mapanything.load(BackendSettings(model_code=CODE, mapanything_weights=mapanything_weights), CPU)


@pytest.mark.parametrize(("width", "height", "inputs"), [(240, 125, ()), *ROUND_TRIPS[2:]])
def test_lens_and_depth_come_back_through_upstream_s_resize_and_crop(network, width, height, inputs):
    check_round_trip(partial(network.preprocess, norm_type="identity"), width, height, inputs)


def test_mapanything_takes_each_combination_and_its_scale_is_applied_once(network, clip):
    rig, frames, answers, poses = clip.true_rig, clip.frame(0), [], []

    def infer(views):
        answers[:] = network.infer(views)
        return answers

    small = mapanything.Network(partial(network.preprocess, resize_mode="fixed_size", size=(112, 84)), infer)
    for inputs in INPUTS:
        found = predict(small, rig.cameras, frames.views, inputs.split("+"))["cam1"]
        theirs, pose = answers[1], torch.tensor(found.world_from_camera).float()
        valid = theirs["depth_z"][0, ..., 0] > 0
        assert abs(theirs["metric_scaling_factor"] - 1) > 0.01 and valid.any()
        world = rigid.transform(pose, theirs["pts3d_cam"][0][valid])
        torch.testing.assert_close(world, theirs["pts3d"][0][valid], atol=1e-4, rtol=1e-4)
        assert np.isin(found.depth[found.depth > 0], theirs["pts3d_cam"][0, ..., 2]).all() and found.depth.any()
        poses.append(found.world_from_camera.tobytes())
    assert len(set(poses)) == len(INPUTS)  # every input reaches the network


def test_the_command_line_runs_both_models(mvtracker_weights, mapanything_weights, scene_folder, simulation, tmp_path):
    """Random poses are a hypothesis that the verifier rejects."""
    options = ["--rectifier", "mapanything", "--model-code", CODE, "--mapanything-weights", mapanything_weights]
    assert main(["rectify", str(scene_folder), "--out", str(tmp_path / "rig.json"), *options]) == 0
    assert max(rig_errors(read_rig(tmp_path / "rig.json"), simulation.true_rig, simulation.frame(0))[1].values()) < 0.05
    options += ["--tracker", "mvtracker", "--mvtracker-weights", mvtracker_weights, "--mvtracker-width", "176"]
    options += ["--mvtracker-iterations", "1", "--queries", str(scene_folder / "queries.csv")]
    options += ["--rig", str(tmp_path / "rig.json"), "--out", str(tmp_path / "tracks.npz")]
    assert main(["track", str(scene_folder), *options]) == 0
    xyz, start = np.load(tmp_path / "tracks.npz")["xyz"], simulation.truth()["start"]
    assert (np.isfinite(xyz[..., 0]) == (np.arange(12)[:, None] >= start)).all()


def test_the_paper_s_pipeline_runs_on_colour_alone(mvtracker_weights, mapanything_weights, tmp_path, monkeypatch):
    """Random rays fit no lens, so those of a pinhole are added to them."""
    head = import_module("uniception.models.prediction_heads.dpt").DPTRegressionProcessor
    forward = head.forward

    def with_pinhole(self, features):
        output = forward(self, features)
        output.decoded_channels[:, :2] += ((lens.pixel_grid(392, 518) - torch.tensor([258.5, 195.5])) / 400).T.view(
            2, 392, 518
        )
        return output

    monkeypatch.setattr(head, "forward", with_pinhole)
    room = tmp_path / "room"
    Simulation(SimulationSettings(cameras=2, width=176, frames=2, tracks=8, hints="none")).write(room)
    for folder in list(room.glob("*/depth")):
        shutil.rmtree(folder)
    options = ["--rectifier", "mapanything", "--mapanything-inputs", "rgb", "--mapanything-poses", "direct"]
    options += ["--tracker", "mvtracker"]
    options += ["--model-code", CODE, "--mapanything-weights", mapanything_weights, "--mvtracker-iterations", "1"]
    options += ["--mvtracker-weights", mvtracker_weights, "--queries", str(room / "queries.csv")]
    assert main(["track", str(room), *options, "--out", str(tmp_path / "tracks.npz")]) == 0
    for camera in read_rig(tmp_path / "tracks.rig.json").cameras.values():
        np.testing.assert_allclose(camera.K[:2], [[134.7, 0, 87.5], [0, 134.7, 65.5]], atol=1.5)
    assert np.isfinite(np.load(tmp_path / "tracks.npz")["xyz"]).mean() > 0.7
