"""Play a recording through the graph, and end when it does."""

from launch import LaunchDescription

from geometry_or_tracker.ros import launching


def generate_launch_description() -> LaunchDescription:
    arguments = [
        launching.argument("recording", None, "A frames folder, a bag or an MM-OR take."),
        *launching.playback_arguments(),
        *launching.seeking_arguments(),
        *launching.file_arguments(),
        *launching.graph_arguments(),
    ]
    return launching.describe(__file__, arguments, launching.replay)
