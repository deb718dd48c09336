"""What can be checked of the GPU path without a GPU, and that threads change nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pretend_gpu import PretendGpu
from torch.utils._pytree import tree_leaves, tree_map

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.kernels import launch
from geometry_or_tracker.kernels.specialize import specialize
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.track import Tracker, TrackerSettings, warm_up

SCALE = 0.1


def follow(simulation, sets, device="cpu", seed=False):
    lifter, tracker = Lifter(simulation.true_rig, device=device), Tracker(simulation.true_rig, None, device, seed)
    tracker.add(simulation.pixel_queries())
    return [tracker.step(lifter.step(frames))[0].positions for frames in sets]


@pytest.fixture
def gpu(monkeypatch):
    def run(function, count, device, arguments):
        def array(tensor):
            with torch._C.DisableTorchFunction():
                return tensor.numpy()

        launch._compiled(function)((0, count), *arguments(array))

    monkeypatch.setattr("geometry_or_tracker.kernels.cuda.launch", run)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return PretendGpu()


def test_no_tensor_is_on_the_wrong_device(simulation, frame_sets, gpu):
    sets = [*frame_sets[:6], frame_sets[11]]  # the gap takes the search for whole bodies
    with gpu:
        there = follow(simulation, sets, "cuda", seed=True)
    assert gpu.waits
    np.testing.assert_array_equal(there[-1], follow(simulation, sets, seed=True)[-1])


def test_a_step_without_upkeep_waits_only_for_its_results(simulation, frame_sets, gpu):
    with gpu:
        lifter, tracker = Lifter(simulation.true_rig, device="cuda"), Tracker(simulation.true_rig, device="cuda")
        tracker.add([query for query in simulation.queries() if query.frame == 0])
        for frames in frame_sets[:3]:
            gpu.waits.clear()
            tracker.step(lifter.step(frames))
    assert set(gpu.waits) == {"cpu"}


def test_every_kernel_compiles_for_cuda(monkeypatch):
    from numba import cuda

    from geometry_or_tracker.kernels.cuda import for_gpu

    used, compiled = {}, launch._compiled
    monkeypatch.setattr(launch, "_compiled", lambda function: used.setdefault(function, compiled(function)))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    warm_up("cpu")
    assert len(used) > 15
    for function, dispatcher in used.items():
        [signature] = dispatcher.signatures  # a second one would be compiled in mid-run
        ptx, _ = cuda.compile_ptx(for_gpu(function), signature, cc=(9, 0), fastmath=True, device=False, abi="numba")
        assert ".entry" in ptx


def in_lanes(function, count, arguments, threads):
    """Run a kernel in Python as one GPU block would: the threads take turns at the lanes, and meet at `sync`."""
    barrier, lock, local = threading.Barrier(threads, timeout=60), threading.Lock(), threading.local()

    def lanes(count):
        return range(local.lane, count, threads)

    def sync():
        barrier.wait()

    def add(array, index, value):
        with lock:
            array[index] += value

    def run(lane):
        local.lane = lane
        body((0, count), *arguments)

    body = specialize(function, lambda callee: callee, (lanes, sync, add))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(threads)))


def doubled(value):
    """A copy in double precision, in which the order of sums hardly matters."""
    with np.errstate(invalid="ignore"):  # outputs start as rubbish
        return value.astype(np.float64) if getattr(value, "dtype", None) == np.float32 else copy(value)


def test_lanes_that_cooperate_give_the_serial_result(simulation, frame_sets, monkeypatch):
    compiled, checked = launch._compiled, set()

    def both_ways(function, span, *arguments):
        serial, parallel = tree_map(doubled, arguments), tree_map(doubled, arguments)
        in_lanes(function, span[1], serial, 1)
        in_lanes(function, span[1], parallel, 3)
        for one, three in zip(tree_leaves(serial), tree_leaves(parallel), strict=True):
            np.testing.assert_allclose(three, one, atol=1e-5 * np.abs(one).max(), err_msg=function.__name__)
        compiled(function)(span, *arguments)
        checked.add(function)

    def choose(function):
        cooperates = {"add", "sync"} & set(function.__code__.co_names)
        return partial(both_ways, function) if cooperates else compiled(function)

    monkeypatch.setattr(launch, "_compiled", choose)
    lifter = Lifter(simulation.true_rig, device="cpu")
    tracker = Tracker(simulation.true_rig, TrackerSettings(max_support=12), "cpu")
    tracker.add([query for query in simulation.queries() if query.frame == 0][:6])
    for frames in frame_sets[:2]:
        tracker.step(lifter.step(frames))
    assert len(checked) >= 3


def test_threads_change_nothing(simulation, frame_sets, monkeypatch):
    monkeypatch.setattr(launch, "_GRAIN", 8)
    results = []
    for threads in (1, 4):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(follow(simulation, frame_sets[:5])[-1])
    np.testing.assert_array_equal(*results)


def scaled(value):
    return SCALE * value


def twice_scaled(value):
    return 2.0 * scaled(value)


def test_constants_are_single_and_part_of_the_cache_key(monkeypatch):
    first = specialize(twice_scaled, lambda callee: callee)
    monkeypatch.setitem(globals(), "SCALE", 0.2)
    second = specialize(twice_scaled, lambda callee: callee)
    assert (first(1), second(1)) == (np.float32(0.2), np.float32(0.4))
    assert type(first(1)) is np.float32
    assert first.__qualname__ != second.__qualname__


def test_a_gpu_without_numba_cuda_is_explained(simulation, monkeypatch, caplog):
    monkeypatch.setattr(launch, "find_spec", lambda name: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert Lifter(simulation.true_rig).device.type == "cpu"
    assert "pip install" in caplog.text
    with pytest.raises(InputError, match="needs numba-cuda"):
        Tracker(simulation.true_rig, device="cuda")
