"""Start camera drivers alone, for instance on a host that only has cameras."""

from launch import Action, LaunchDescription

from geometry_or_tracker.ros import launching


def drivers(values: launching.Values) -> list[Action]:
    if not (actions := launching.drivers(values)):
        raise RuntimeError(f"{values['cameras']}: no camera has a serial number, so there is no driver to start")
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = [
        launching.argument("cameras", None, "YAML file that lists the cameras with their serial numbers."),
        launching.argument("only", "", "The cameras that are plugged into this host, with commas between."),
        launching.network_argument(),
    ]
    return launching.describe(__file__, arguments, drivers)
