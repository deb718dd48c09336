import struct
from array import array
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest
import torch
from tiny import tiny_rig, tiny_view

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.recordings import messages

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
ALPHA = np.full((5, 7, 1), 9, np.uint8)


def image(pixels, encoding, padding=0, big_endian=False):
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(rows.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)), constant_values=171)
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return Message(**size, encoding=encoding, is_bigendian=big_endian, data=array("B", rows.tobytes()))


@pytest.mark.parametrize("padding", [0, 1, 8])
@pytest.mark.parametrize(
    ("encoding", "pixels", "expected"),
    [
        ("rgb8", RGB, RGB),
        ("bgr8", RGB[..., ::-1], RGB),
        ("rgba8", np.dstack([RGB, ALPHA]), RGB),
        ("bgra8", np.dstack([RGB[..., ::-1], ALPHA]), RGB),
        ("mono8", RGB[..., 0], RGB[..., [0, 0, 0]]),
    ],
)
def test_colour_is_exact(encoding, pixels, expected, padding):
    decoded = messages.decode_color(image(pixels, encoding, padding))
    np.testing.assert_array_equal(decoded, expected)
    assert decoded.flags.c_contiguous and decoded.flags.writeable


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 3, 8])
class TestDepth:
    @pytest.mark.parametrize("encoding", ["16UC1", "mono16"])
    def test_every_16_bit_value_is_exact(self, encoding, padding, big_endian):
        millimetres = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
        decoded = messages.decode_depth(image(millimetres, encoding, padding, big_endian))
        assert decoded.dtype == np.float32
        np.testing.assert_array_equal(decoded, (millimetres / 1000).astype(np.float32))
        assert messages.depth_fields(decoded)["data"].tobytes() == millimetres.astype("<u2").tobytes()

    def test_invalid_floats_become_zero(self, padding, big_endian):
        metres = np.float32([[1.2345, np.nan, np.inf], [-np.inf, -1, 0.001]])
        decoded = messages.decode_depth(image(metres, "32FC1", padding, big_endian))
        assert decoded.dtype == np.float32
        np.testing.assert_array_equal(decoded, np.float32([[1.2345, 0, 0], [0, 0, 0.001]]))


def test_the_kinects_jpeg_is_read_as_rgb():
    jpeg = cv2.imencode(".jpg", np.full((16, 16, 3), (10, 100, 250), np.uint8))[1]
    decoded = messages.decode_color(Message(format="bgra8; jpeg compressed bgr8", data=jpeg))
    np.testing.assert_allclose(decoded[8, 8], (250, 100, 10), atol=2)


def test_compressed_depth_is_exact():
    data = bytes(12) + cv2.imencode(".png", np.uint16([[0, 1234]]))[1].tobytes()
    decoded = messages.decode_depth(Message(format="16UC1; compressedDepth png", data=data))
    np.testing.assert_array_equal(decoded, np.float32([[0, 1.234]]))


def test_compressed_float_depth_is_inverse_depth():
    a = 100 * 101.0
    b, metres = 1 - a / 10, np.float32([[0.5, 2.0, 4.0]])
    png = cv2.imencode(".png", np.uint16([[0, *np.rint(a / metres[0] + b)]]))[1].tobytes()
    decoded = messages.decode_depth(Message(format="32FC1; compressedDepth", data=struct.pack("<iff", 0, a, b) + png))
    assert decoded.dtype == np.float32
    np.testing.assert_allclose(decoded, [[0, *metres[0]]], atol=1e-3)


@pytest.mark.parametrize(("encoding", "pair"), [("yuv422", [[90, 81], [240, 81]]), ("yuyv", [[81, 90], [81, 240]])])
def test_yuv_red_is_red(encoding, pair):
    np.testing.assert_allclose(messages.decode_color(image(np.uint8([pair]), encoding, 4))[0, 1], [255, 0, 0], atol=2)


def test_depth_of_another_size_goes_with_its_colour_but_not_in_another_unit():
    color = image(np.zeros((8, 12, 4), np.uint8), "bgra8")
    view = messages.decode_view(color, image(np.full((4, 6), 1.5, np.float32), "32FC1", 4))
    assert view.size == (12, 8) and view.depth.tolist() == [[1.5] * 6] * 4
    with pytest.raises(InputError, match="1500 m, so its unit is wrong"):
        messages.decode_view(color, image(np.full((4, 6), 1500, np.float32), "32FC1"))


@pytest.mark.parametrize("highest", [29, 40_000])
def test_masks_are_exact(highest):
    mask = np.random.default_rng(0).integers(0, highest, (5, 7), np.int32)
    for message in (image(mask, "32SC1", 3, big_endian=True), Message(**messages.mask_fields(mask))):
        np.testing.assert_array_equal(messages.decode_mask(message), mask)


def test_fields_decode_to_what_they_came_from():
    view, camera = tiny_view(np.random.default_rng(1)), tiny_rig().cameras["left"]
    color, depth = Message(**messages.color_fields(view.color)), Message(**messages.depth_fields(view.depth))
    assert (color.encoding, depth.encoding) == ("bgra8", "16UC1")
    np.testing.assert_array_equal(messages.decode_color(color), view.color)
    np.testing.assert_array_equal(messages.decode_depth(depth), view.depth)
    lens = messages.camera_from_info(Message(**messages.info_fields(camera)))
    np.testing.assert_array_equal([*lens.K.flat, *lens.dist], [*camera.K.flat, *camera.dist])


def test_depth_that_does_not_fit_16_bits_is_dropped_rather_than_wrapped():
    data = messages.depth_fields(np.float32([[70.0, np.nan, -1, np.inf, 1.0006]]))["data"]
    assert data.view("<u2").tolist() == [0, 0, 0, 0, 1001]


@pytest.mark.parametrize(
    ("decode", "message", "cause"),
    [
        (messages.decode_color, image(RGB, "bayer_rggb8"), "bayer_rggb8"),
        (messages.decode_color, image(RGB[..., :2], "yuv422"), "7 pixels wide"),
        (messages.decode_depth, image(RGB[..., 0], "mono8"), "mono8"),
        (messages.decode_depth, image(RGB[..., 0], "16UC1"), "step 7"),
        (messages.decode_color, Message(**vars(image(RGB, "rgb8")) | {"data": bytes(50)}), "50 bytes"),
        (messages.decode_color, Message(format="jpeg", data=b""), "damaged"),
        (messages.decode_color, Message(format="jpeg", data=b"\xff\xd8 no image"), "damaged"),
        (messages.decode_depth, Message(format="16UC1; compressedDepth rvl", data=b""), "raw topic"),
        (messages.decode_depth, Message(format="32FC1; compressedDepth png", data=b""), "damaged"),
        (messages.decode_mask, image(RGB, "rgb8"), "mask encoding 'rgb8'"),
        (messages.decode_color, image(np.zeros((1, 8193), np.uint8), "mono8"), "1 to 8192"),
    ],
)
def test_bad_images_are_named(decode, message, cause):
    with pytest.raises(InputError, match=cause):
        decode(message)


def info(**changes):
    return Message(**messages.info_fields(tiny_rig().cameras["left"]) | changes)


@pytest.mark.parametrize("count", [0, 4, 5, 8])
def test_the_length_of_d_decides_the_model(count):
    d = [0.01 * (index + 1) for index in range(count)]
    assert messages.camera_from_info(info(distortion_model="plumb_bob", d=d)).dist.tolist() == d + [0] * (8 - count)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"distortion_model": "equidistant"}, "fisheye"), ({"k": [0.0] * 9}, "uncalibrated")]
)
def test_unusable_lenses_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        messages.camera_from_info(info(**changes))


def test_binning_and_region_of_interest_move_the_pixels():
    roi = Message(x_offset=4, y_offset=2, width=20, height=16)
    full, small = map(messages.camera_from_info, (info(), info(binning_x=2, binning_y=2, roi=roi)))
    assert (small.width, small.height) == (10, 8)
    corner = full.rays(torch.tensor([[4.5, 2.5]]).double())  # the middle of the first 2x2 block
    np.testing.assert_allclose(small.project(corner), [[0, 0]], atol=1e-6)


def test_names_become_valid_namespaces():
    names = ["cam0", "over table", "3", "a--b."]
    assert [*map(messages.camera_namespace, names)] == ["cam0", "over_table", "camera_3", "a_b"]
