import numpy as np
from tiny import HEIGHT, WIDTH

from geometry_or_tracker.geometry import Camera, FrameSet, Rig, View
from geometry_or_tracker.view import draw_tracks


def test_tracks_are_drawn_where_they_project_and_hidden_ones_have_no_trail():
    camera = Camera(WIDTH, HEIGHT, [[20, 0, 15.5], [0, 20, 11.5], [0, 0, 1]], room_from_camera=np.eye(4))
    wall = View(np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.full((HEIGHT, WIDTH), 2, np.float32))
    on_wall, behind_wall = [[-0.5, 0.5, 2], [0.5, 0.5, 2]], [[-1, -1, 4], [1, -1, 4]]
    trails = np.array([on_wall, behind_wall, np.full((2, 3), np.nan), [[0, 0, -1]] * 2]).swapaxes(0, 1)
    picture = draw_tracks(Rig({"a": camera}), FrameSet(1, {"a": wall}), trails, np.arange(4))
    ink = picture.max(-1) > 60
    assert picture.shape == (480, 640, 3)
    assert ink[339:341, 225:420].any(0).all()
    assert ink[136:144, 416:424].any() and not ink[130:150, 200:410].any()
    assert not ink[150:330].any()
