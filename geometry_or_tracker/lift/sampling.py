"""Kernels that resample a camera's images onto its grid. Planes have a MARGIN all round; depth is metres, 0 = none."""

from ..kernels import Array, Span, kernel, lanes, rows
from ..kernels.vectors import single
from .cloud import TINT, encoded

MARGIN = 3  # pixels; the reach of the widest filter
NO_DEPTH = 1e4  # metres; further than any surface
TINT_BIT = 8 * TINT.start


@kernel
def sample_depth(span: Span, sensor: Array, taps: Array, scale: float, offset: float, slope: float, out: Array) -> None:
    """The mean of a pixel's samples that lie on the nearest surface, so that thin things stay.

    `taps` [H, 4, W] index the flat `sensor` image, or are -1. `slope` is the largest step between the pixels of one
    surface, as a share of depth.
    """
    for y in rows(span):
        tap, depth = taps[y], out[y + MARGIN]
        for x in lanes(taps.shape[2]):
            a, b = _metres(sensor, tap[0, x], scale, offset), _metres(sensor, tap[1, x], scale, offset)
            c, d = _metres(sensor, tap[2, x], scale, offset), _metres(sensor, tap[3, x], scale, offset)
            limit = _lesser(_lesser(_lesser(a, b), _lesser(c, d)) * (1.0 + 0.5 * slope), 0.5 * NO_DEPTH)
            wa, wb, wc, wd = below(a, limit), below(b, limit), below(c, limit), below(d, limit)
            depth[x + MARGIN] = (wa * a + wb * b + wc * c + wd * d) / (wa + wb + wc + wd + 1e-20)


def _metres(sensor: Array, tap: int, scale: float, offset: float) -> float:
    raw = sensor[tap if tap > 0 else 0]
    depth = raw * scale + offset
    return depth if (tap >= 0) & (raw > 0.0) & (depth > 0.0) & (depth < NO_DEPTH) else NO_DEPTH


def _lesser(a: float, b: float) -> float:
    return a if a < b else b


def below(value: float, limit: float) -> float:
    """A mask as a factor: loops without branches are vectorized."""
    return 1.0 if value < limit else 0.0


@kernel
def drop_flying(span: Span, raw: Array, slopes: Array, farthest: float, out: Array) -> None:
    """Zero the pixels that hang between a nearer and a further neighbour, touch no other, or are too far."""
    for row in rows(span):
        view, y = divmod(row, raw.shape[1] - 2 * MARGIN)
        y, slope = y + MARGIN, slopes[view]
        above, middle, under, kept = raw[view, y - 1], raw[view, y], raw[view, y + 1], out[view, y]
        for lane in lanes(raw.shape[2] - 2 * MARGIN):
            x = lane + MARGIN
            depth = middle[x]
            hangs, touches = _between(middle[x - 1], depth, middle[x + 1], slope)
            hangs_too, touches_too = _between(above[x], depth, under[x], slope)
            kept[x] = 0.0 if hangs | hangs_too | (not (touches | touches_too)) | (depth >= farthest) else depth


def _between(a: float, depth: float, b: float, slope: float) -> tuple[bool, bool]:
    step = depth * slope
    apart = (abs(a - depth) >= step) & (abs(b - depth) >= step)
    return apart & (a > 0.0) & (b > 0.0) & ((a < depth) != (b < depth)), not apart


@kernel
def sample_colour(span: Span, images: Array, corner: Array, rgb: Array, light: Array, features: Array) -> None:
    """Undistort `images` [V, 3 H W] into `rgb` [V, H, 3 W], and give the brightness and the features' tint.

    `corner` [V, H, W] is 2^16 times the first of a pixel's four sources, 2^8 times its 128ths down, plus those across.
    """
    _, height, width = corner.shape
    for row in rows(span):
        view, y = divmod(row, height)
        image, codes, colours = images[view], corner[view, y], rgb[view, y]
        for x in lanes(width):
            at, down, across = 3 * (codes[x] >> 16), (codes[x] >> 8) & 255, codes[x] & 255
            for channel in range(3):
                top = image[at + channel] * (128 - across) + image[at + channel + 3] * across
                under = image[at + channel + 3 * width] * (128 - across) + image[at + channel + 3 * width + 3] * across
                colours[3 * x + channel] = (top * (128 - down) + under * down + 8192) >> 14
        brightness, packed = light[view, y], features[view, y]
        for x in lanes(width):
            red, green, blue = single(colours[3 * x]), single(colours[3 * x + 1]), single(colours[3 * x + 2])
            total = red + green + blue + 24.0
            brightness[x] = total / 3.0
            packed[x] = (encoded((red - green) / total) | encoded((blue - green) / total) << 8) << TINT_BIT
