import struct

import cv2
import numpy as np
import pytest

from geometry_or_tracker.geometry import Camera, InputError
from geometry_or_tracker.recordings.images import (
    DamagedImage,
    decompress_color,
    decompress_depth,
    decompress_mask,
    view_from_compressed,
)

DEPTH = np.ones((3, 4), np.float32)


def encoded(suffix, pixels, *options):
    return cv2.imencode(suffix, pixels, list(options))[1].tobytes()


def blotches(width, height):
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(
    ("size", "least", "width"),
    [
        ((2048, 1536), 320, 512),
        ((2048, 1536), 256, 256),
        ((1280, 720), 321, 640),
        ((1288, 966), 100, 644),
        ((1281, 721), 320, 1281),
        ((1280, 720), None, 1280),
        ((640, 480), 160, 640),
    ],
)
def test_a_large_jpeg_shrinks_to_the_same_view(size, least, width):
    jpeg = encoded(".jpg", blotches(*size))
    view, full = view_from_compressed(jpeg, DEPTH, least), cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1)[..., ::-1]
    assert view.color.shape[1] == width and view.size == size
    assert abs(view.whole().color.astype(int) - full).max() <= 1
    expected = cv2.resize(full, view.color.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert abs(view.color.astype(int) - expected).mean() < 1


def test_a_shrunken_view_is_checked_by_the_size_of_its_file():
    view = view_from_compressed(encoded(".jpg", blotches(1280, 960)), DEPTH, 320)
    Camera(1280, 960, np.eye(3)).check("door", view)
    with pytest.raises(InputError, match="colour is 1280x960"):
        Camera(320, 240, np.eye(3)).check("door", view)


def test_a_jpeg_with_a_hole_is_damaged_but_one_with_padding_is_not():
    jpeg = encoded(".jpg", blotches(160, 120), cv2.IMWRITE_JPEG_RST_INTERVAL, 10)
    np.testing.assert_array_equal(
        decompress_color(jpeg.replace(b"\xff\xd3", bytes(20) + b"\xff\xd3") + bytes(99)), decompress_color(jpeg)
    )
    for damaged in (jpeg[:2000] + jpeg[3000:], jpeg[:2000] + b"\xff\xd9", jpeg[:300], jpeg[:2]):
        with pytest.raises(DamagedImage):
            decompress_color(damaged)


@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", ()), (".png", (cv2.IMWRITE_PNG_COMPRESSION, 9)), (".tiff", ())]
)
def test_every_depth_is_exact(suffix, options):
    millimetres = np.arange(2**16, dtype=np.uint16).reshape(128, 512)
    depth = decompress_depth(encoded(suffix, millimetres, *options))
    np.testing.assert_array_equal(depth, (millimetres / 1000).astype(np.float32))


def test_no_flipped_bit_changes_depth_unnoticed():
    rng = np.random.default_rng(0)
    png = encoded(".png", rng.integers(900, 1000, (24, 32), np.uint16))
    for place in rng.choice(len(png) - 12, 200, replace=False):
        with pytest.raises(InputError):
            decompress_depth(png[:place] + bytes([png[place] ^ 1 << rng.integers(8)]) + png[place + 1 :])


def test_an_image_past_the_limit_is_refused_from_its_header():
    png, jpeg = encoded(".png", np.ones((8, 8), np.uint16)), encoded(".jpg", blotches(16, 16))
    with pytest.raises(InputError, match="30000x30000"):
        decompress_depth(png[:16] + struct.pack(">II", 30000, 30000) + png[24:])
    with pytest.raises(InputError, match="30000x30000"):
        decompress_color(jpeg.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, 30000, 30000), 1))


def test_a_mask_is_grey_in_any_number_of_channels():
    mask = np.arange(12, dtype=np.uint8).reshape(3, 4)
    for pixels in (mask, np.dstack([mask] * 3), np.dstack([mask, mask, mask, 255 - mask])):
        np.testing.assert_array_equal(decompress_mask(encoded(".png", pixels)), mask)
    for data, cause in ((encoded(".png", blotches(16, 12)), "has colours"), (encoded(".jpg", mask), "must be a PNG")):
        with pytest.raises(InputError, match=cause):
            decompress_mask(data)
