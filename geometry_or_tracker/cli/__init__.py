"""The command line. Each command is a module with `add_parser(subparsers)` and `run(args)`."""

import argparse
import gc
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

PROGRAM = "geometry-or-tracker"
INTERRUPTED = 130  # the shell's exit status for Ctrl-C
# Only the chosen command is imported, so this list appears before torch would have loaded.
COMMANDS = {
    "demo": "simulate a room, calibrate it, track, and score the result",
    "rectify": "calibrate a recording's cameras, without a target",
    "tie": "fix a rig's scale and room frame by known points or a known camera",
    "track": "follow 3D points through recordings",
    "view": "show a recording and its tracks in Rerun, or save them as .rrd, .mp4 or .gif",
    "convert": "write a recording as a frames folder or a rosbag2",
    "export": "write tracks as an npz or as CSV, with speeds, path lengths and distances",
    "evaluate": "score tracks, depth or a calibration",
    "masks": "the share of labelled tracks that stay on their class in later masks",
    "tables": "the paper's three tables for a set of scenes",
    "simulate": "write a simulated operating room, with its truth",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Bad input is one line on stderr."""
    try:
        args = _parse_own() if argv is None else parse(list(argv))
        return _run(args)
    except KeyboardInterrupt:
        print(f"{PROGRAM}: interrupted", file=sys.stderr)
        return INTERRUPTED


def _parse_own() -> argparse.Namespace:
    """Parsing imports torch. Searching its lasting objects for garbage would cost most of a second."""
    gc.disable()
    args = parse(sys.argv[1:])
    gc.freeze()
    gc.enable()
    return args


def parse(words: list[str]) -> argparse.Namespace:
    """The arguments of one command, which is the first word."""
    parser = argparse.ArgumentParser(
        PROGRAM,
        description="Calibrate a room's RGB-D cameras without a target, and track 3D points through occlusion.",
        epilog=f"Start with `{PROGRAM} demo`. `{PROGRAM} COMMAND --help` has options and examples.",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        if words[:1] == [name]:
            import_module(f".{name}", __name__).add_parser(subparsers)
        else:
            subparsers.add_parser(name, help=summary)
    return parser.parse_args(words or ["--help"])


def _run(args: argparse.Namespace) -> int:
    from ..geometry import InputError

    try:
        with warnings_shown(), _terminate_as_interrupt():
            return import_module(f".{args.command}", __name__).run(args)
    except (InputError, OSError) as error:
        complain(error)
        return 1


def complain(error: Exception) -> None:
    """One line on stderr."""
    cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    print(f"{PROGRAM}: error: {' '.join(cause.splitlines())}", file=sys.stderr)


@contextmanager
def warnings_shown() -> Iterator[None]:
    """The package's warnings go to stderr."""
    logger, handler = logging.getLogger("geometry_or_tracker"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{PROGRAM}: warning: %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """A job scheduler's SIGTERM then tidies up and keeps what Ctrl-C keeps."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
