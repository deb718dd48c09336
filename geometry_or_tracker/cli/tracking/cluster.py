"""Spread work over a Ray cluster. Ray is optional, and is imported only here."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar
from unittest.mock import patch

from ...geometry import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
RETRIES = 3  # of an item whose worker has died
_STORE_BYTES = 100 * 2**20  # only paths and text pass through Ray; it would reserve a third of the memory
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def connected(address: str) -> Iterator[None]:
    """To the cluster at `address`, or for "local" to a new one that ends with the block."""
    if not find_spec("ray"):
        raise InputError('--ray needs Ray: pip install "ray>=2.52"')
    with ExitStack() as stack:
        options = stack.enter_context(_on_this_host_only()) if address == "local" else {}
        import ray

        stack.callback(ray.shutdown)
        try:
            ray.init(address, **_QUIET, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster can be used at {address}: {error}") from None
        yield


def spread(
    work: Callable[[Item], Result], items: Sequence[Item], cpus: int, device: str
) -> Iterator[tuple[int, Result | Exception]]:
    """Each item's index and result, as they finish. `work` gets a GPU if there are any and `device` allows."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))
    if device.startswith("cuda") and (not gpus or device not in ("cuda", "cuda:0")):
        raise InputError("Ray chooses each worker's GPU, so use --device cuda" if gpus else "the cluster has no GPU")
    if cpus < 1:
        raise InputError(f"--ray-cpus must be at least 1, not {cpus}")
    most = max((int(node.get("CPU", 0)) for node in nodes if node.get("GPU", 0) >= gpus), default=0)
    task: Any = ray.remote(num_cpus=min(cpus, most or cpus), num_gpus=gpus, max_retries=RETRIES)(work)
    pending = {task.remote(item): index for index, item in enumerate(items)}
    while pending:
        (done,), _ = ray.wait(list(pending))
        try:
            result = ray.get(done)
        except ray.exceptions.RayError as error:
            result = error
        yield pending.pop(done), result


@contextmanager
def _on_this_host_only() -> Iterator[dict[str, Any]]:
    """Ray would listen on every interface and run anyone's code. Yields the options for `ray.init`."""
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this is what binds Ray to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",  # keeps out this host's other users
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with patch.dict(os.environ, private):
        from ray._private import node, ray_constants

        # With the dashboard and the statistics off, the dashboard's process still starts, only to ask the
        # metadata addresses of three clouds where it runs. Ray has no option against that.
        with patch.object(node.Node, "start_api_server"), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
            yield {"include_dashboard": False, "object_store_memory": _STORE_BYTES}
