"""`ros2 launch` for the bundled runtime, whose wheels hold the launch engine but not its command."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_path
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource, get_launch_description_from_any_launch_file
from ros2cli.command import CommandExtension


class Launch(CommandExtension):
    """Run a launch file."""

    def add_arguments(self, parser: ArgumentParser, cli_name: str) -> None:
        parser.add_argument("words", nargs="+", metavar="[PACKAGE] FILE [name:=value ...]")
        parser.add_argument("-s", "--show-args", action="store_true", help="list the file's arguments")

    def main(self, *, parser: ArgumentParser, args: Namespace) -> int:
        path, *words = args.words
        if words and not Path(path).is_file():
            try:
                path = str(get_package_share_path(path) / "launch" / words.pop(0))
            except (PackageNotFoundError, ValueError):
                parser.error(f"{path} is neither a package nor a file")
        if not Path(path).is_file():
            parser.error(f"there is no launch file {path}")
        if malformed := [word for word in words if ":=" not in word]:
            parser.error(f"write {malformed[0]!r} as name:=value")
        if args.show_args:
            for argument in get_launch_description_from_any_launch_file(path).get_launch_arguments():
                default = " + ".join(part.describe() for part in argument.default_value or [])
                print(f"{argument.name} ({default or 'required'})\n    {argument.description}")
            return 0
        # Without a terminal, launch itself has to pass SIGINT on to the nodes.
        service = LaunchService(argv=words, noninteractive=not sys.stdin.isatty())
        arguments = [word.split(":=", 1) for word in words]
        include = IncludeLaunchDescription(AnyLaunchDescriptionSource(path), launch_arguments=arguments)
        service.include_launch_description(LaunchDescription([include]))
        return service.run()
