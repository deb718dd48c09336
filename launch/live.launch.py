"""Calibrate and track with camera drivers that are already running."""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription

from geometry_or_tracker.ros import launching
from geometry_or_tracker.ros.names import PACKAGE


def generate_launch_description() -> LaunchDescription:
    five_kinects = str(get_package_share_path(PACKAGE) / "config" / "cameras.yaml")
    cameras = launching.argument("cameras", five_kinects, "YAML file that lists the cameras and their topics.")
    arguments = [cameras, *launching.file_arguments(), *launching.graph_arguments()]
    return launching.describe(__file__, arguments, launching.graph)
