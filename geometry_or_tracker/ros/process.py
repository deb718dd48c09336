"""Runs one executable's nodes until they finish, fail or are interrupted."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from .names import BAD_INPUT
from .transport import tuning
from .work import POLL, Lifetime

if TYPE_CHECKING:
    from .node import Stage


def main(executable: str) -> int:
    """The exit status: 0 also after Ctrl-C, BAD_INPUT with one line in the log for bad input."""
    life = Lifetime()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: life.end())
    from ..geometry import InputError  # imports torch, which takes seconds in which Ctrl-C must already work

    os.environ.update(tuning())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _run(executable, life)
    except (InputError, OSError) as error:
        get_logger(executable).fatal(str(error))
        return BAD_INPUT
    finally:
        rclpy.shutdown()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # Python drops its handlers as it exits, and launch signals again
    return 0


def _run(executable: str, life: Lifetime) -> None:
    executor, nodes = SingleThreadedExecutor(), []
    with ExitStack() as afterwards:
        try:
            for node in _nodes(executable, life):
                nodes.append(node)
                executor.add_node(node)
                afterwards.callback(node.destroy_node)
                afterwards.callback(node.close)
            while not life.over:
                executor.spin_once(POLL)
        finally:
            life.end()
            for node in nodes:
                node.join()
    if life.error:
        raise life.error


def _nodes(executable: str, life: Lifetime) -> Iterator["Stage"]:
    from .lifter_node import LifterNode
    from .player_node import PlayerNode
    from .rectifier_node import RectifierNode
    from .tracker_node import TrackerNode

    if executable == "pipeline":
        yield (lifter := LifterNode(life))
        yield RectifierNode(life, lifter.synchronizer)
        yield TrackerNode(life, lifter)
    elif executable == "recorder":
        from .image_recorder import RecorderNode  # the one that always needs rosbags

        yield RecorderNode(life)
    else:
        kinds = {"rectifier": RectifierNode, "lifter": LifterNode, "tracker": TrackerNode, "player": PlayerNode}
        yield kinds[executable](life)
