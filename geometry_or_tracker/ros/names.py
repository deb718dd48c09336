"""Names of topics and frames. Those without a leading slash lie in the nodes' namespace."""

PACKAGE = NAMESPACE = "geometry_or_tracker"
ROOM = "room"  # the frame of everything that we publish
BAD_INPUT = 2  # the exit status of a node that would fail again in the same way

RIG = "rig"
CLOUD = "cloud"
COLOR_CLOUD = "color_cloud"
TRACKS = "tracks"
TRAILS = "trails"
FRUSTA = "frusta"
MOTION = "motion"
REPLAY_FRAME = "replay/frame"
REPLAY_DONE = "replay/done"
