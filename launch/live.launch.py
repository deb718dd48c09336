"""Calibrate and track live cameras: start the drivers of those with a serial number, and attach to the rest."""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription

from geometry_or_tracker.ros import launching
from geometry_or_tracker.ros.names import PACKAGE


def generate_launch_description() -> LaunchDescription:
    five_kinects = str(get_package_share_path(PACKAGE) / "config" / "cameras.yaml")
    arguments = [
        launching.argument("cameras", five_kinects, "YAML file that lists the cameras."),
        launching.argument("drivers", "true", "Start those that have a serial number.", "true", "false"),
        launching.argument("record_images", "", "Record the cameras' own topics in a bag, in this new folder."),
        *launching.file_arguments(),
        *launching.graph_arguments(),
    ]
    return launching.describe(__file__, arguments, launching.live)
