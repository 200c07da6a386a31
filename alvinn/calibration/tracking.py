"""Follows corners from one picture to the next, by Lucas and Kanade's method (1981) on an image pyramid."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from sim.arrays import Array

CELL = 10  # pixels; each square of this side gives at most one corner
CORNERS_PER_ROW = 6  # each row of squares gives this many corners, so that a busy wall does not get them all
LEVELS = 3  # in the pyramid
ITERATIONS = 4  # at each level
MIN_CORRELATION = 0.85  # two windows show the same corner only if they correlate more than this
_DOWN, _RIGHT = np.mgrid[-3:4, -3:4].reshape(2, -1).astype(np.float32)  # the pixel offsets in a 7×7 window


class Tracks(NamedTuple):
    """Each corner's pair, and its place in the two pictures. `track` gives a place as column + 1j × row."""

    pair: Array
    earlier: Array
    later: Array


def look_up(pictures: Array, which: Array, row: Array, column: Array) -> Array:
    """Sample the pictures numbered `which` at (`row`, `column`), by bilinear interpolation.

    `pictures` has shape (pictures, rows, columns). A position outside a picture takes the value at the nearest edge.
    """
    _, rows, columns = pictures.shape
    row, column = row.clip(0, rows - 1.001), column.clip(0, columns - 1.001)
    top, left = np.floor(row), np.floor(column)
    corner = (top * columns + left).astype(np.intp) + which * (rows * columns)
    a, b, c, d = (pictures.take(corner + step) for step in (0, 1, columns, columns + 1))
    upper, lower = a + (b - a) * (column - left), c + (d - c) * (column - left)
    return upper + (lower - upper) * (row - top)


def _corners(pictures: Array) -> tuple[Array, Array, Array]:
    """Find places where a picture changes in every direction, by Shi and Tomasi's method.

    Return each corner's picture, row and column.
    """
    down, right = np.gradient(pictures, axis=(1, 2))
    a, b, c = (uniform_filter(each, (0, 5, 5)) for each in (down * down, down * right, right * right))
    strength = a + c - np.hypot(a - c, 2 * b)
    strength[:, :4] = strength[:, -4:] = strength[..., :4] = strength[..., -4:] = 0
    count = len(pictures)
    rows, columns = (side // CELL for side in pictures.shape[1:])
    cells = strength[:, : rows * CELL, : columns * CELL].reshape(count, rows, CELL, columns, CELL)
    cells = cells.swapaxes(2, 3).reshape(count, rows, columns, -1)
    which, row, _ = np.indices((count, rows, CORNERS_PER_ROW)).reshape(3, -1)
    column = np.argsort(-cells.max(axis=3))[..., :CORNERS_PER_ROW].ravel()
    down, right = np.divmod(cells.argmax(axis=3)[which, row, column], CELL)
    return which, row * CELL + down, column * CELL + right


def _overall_shifts(earlier: Array, later: Array) -> Array:
    """Return how many columns each picture moves as a whole, by cross-correlation.

    Tracking starts from this shift, because a turn moves the picture further than a window reaches.
    """
    earlier, later = (each - gaussian_filter(each, (0, 0, 2)) for each in (earlier, later))
    columns = earlier.shape[2]
    spectrum = (np.fft.rfft(later, 2 * columns) * np.fft.rfft(earlier, 2 * columns).conj()).sum(axis=1)
    tried = np.arange(-columns // 4, columns // 4 + 1)
    return tried[np.fft.irfft(spectrum)[:, tried].argmax(axis=1)]


def track(earlier: Array, later: Array) -> Tracks:
    """Follow corners from each earlier picture to the later one. Both arrays are float32 (pairs, rows, columns)."""
    pyramid = [gaussian_filter(np.array([earlier, later]), (0, 0, 0.6, 0.6))]
    for _ in range(LEVELS - 1):
        pyramid.append(gaussian_filter(pyramid[-1], (0, 0, 1, 1))[..., ::2, ::2].copy())
    pair, row, column = _corners(pyramid[0][0])
    which = pair[:, None]
    flow = _overall_shifts(*pyramid[-1])[pair].astype(np.complex64) / 2
    for level in reversed(range(LEVELS)):
        before, after = pyramid[level]
        rows = (row / 2**level).astype(np.float32)[:, None] + _DOWN
        columns = (column / 2**level).astype(np.float32)[:, None] + _RIGHT
        window = _centred(look_up(before, which, rows, columns))
        down, right = (
            _centred(each.reshape(window.shape)) for each in np.gradient(window.reshape(-1, 7, 7), axis=(1, 2))
        )
        # Each iteration solves a 2×2 system with the matrix [[a, b], [b, c]]. Damping its diagonal keeps it invertible.
        a, b, c = (np.einsum("ij,ij->i", *two) for two in ((down, down), (down, right), (right, right)))
        a, c = a + 0.01 * (a + c) + 1e-6, c + 0.01 * (a + c) + 1e-6
        flow = 2 * flow  # each level is twice the size of the one before
        for _ in range(ITERATIONS):
            seen = _centred(look_up(after, which, rows + flow.imag[:, None], columns + flow.real[:, None]))
            d, r = (np.einsum("ij,ij->i", window - seen, slope) for slope in (down, right))
            flow += ((a * r - b * d).clip(-1e3, 1e3) + 1j * (c * d - b * r)) / (a * c - b * b)
    correlation = (window * seen).sum(axis=1) / np.sqrt((window**2).sum(axis=1) * (seen**2).sum(axis=1) + 1e-12)
    start = column + 1j * row
    end = start + flow
    height, width = earlier.shape[1:]
    inside = (end.real > 3) & (end.real < width - 4) & (end.imag > 3) & (end.imag < height - 4)
    good = (correlation > MIN_CORRELATION) & inside
    return Tracks(pair[good], start[good], end[good])


def _centred(windows: Array) -> Array:
    return windows - windows.mean(axis=1, keepdims=True)
