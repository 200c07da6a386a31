"""The image filters that training, driving and the ONNX export share.

Each filter works along rows, and uses only the operations that `alvinn.deploy.tracing` can write to ONNX.
"""

from functools import cache

import numpy as np

from sim.arrays import Array
from sim.camera import COLUMNS, PIXELS, ROWS

SMALL_SHAPE = (ROWS // 2, COLUMNS // 2)  # the shape of a halved picture, such as the reconstruction
SMALL_PIXELS = PIXELS // 4
_HALVING = np.tile(np.repeat(np.eye(COLUMNS // 2, dtype=np.float32) / 4, 2, axis=0), (2, 1))  # two rows to one
# Bands of rows from far to near, as (top, bottom, reach). The reach makes the window wider than a painted line there.
_RIDGE_BANDS = ((0, 10, 1), (10, 18, 2), (18, ROWS, 3))
_LINE_WIDTH = 0.06  # as a share of the image's width; anything bright and narrower than this is a line
_LINE_DARK = 20  # added to the brightness, so that noise in dark areas is not taken for lines
_LINE_GROUND = 20  # levels added to the background that the lines are drawn on
_LINE_GAIN = 3  # levels added for each per cent of a line's contrast


def halved(pictures: Array) -> Array:
    """Average (..., 960) pictures two by two, to (..., 240)."""
    small = pictures.reshape(-1, 2 * COLUMNS) @ _HALVING
    return small.reshape(*pictures.shape[:-1], SMALL_PIXELS)


@cache
def centring(columns: int, surround: float) -> Array:
    """The matrix that subtracts a row's local mean from it, which is a high-pass filter."""
    apart = np.subtract.outer(np.arange(columns), np.arange(columns))
    # The distance is capped at 10 standard deviations, because extremely small numbers are slow to multiply.
    near = np.exp(-0.5 * np.minimum(np.abs(apart) / surround, 10) ** 2)
    return np.asarray(np.eye(columns) - near / near.sum(axis=0), np.float32)


def opening(rows: Array, reach: int) -> Array:
    """The grey opening of (n, columns) rows. It removes whatever is bright and narrower than 2 × reach + 1.

    A picture minus its opening is the top-hat filter, which keeps a painted line but not a shadow's edge.
    """
    margin = np.ones((1, reach), rows.dtype)
    window = 2 * reach + 1
    for extreme in (np.minimum, np.maximum):
        rows = np.concatenate([rows[:, :1] * margin, rows, rows[:, -1:] * margin], axis=1)
        covered = 1
        while covered < window:  # each pass doubles the width that is covered
            shift = min(covered, window - covered)
            rows = extreme(rows[:, :-shift], rows[:, shift:])
            covered += shift
    return rows


def ridges(grey: Array) -> Array:
    """The top-hat of (n, 960) pictures, with a wider window in the nearer rows.

    The rows of a band are filtered as one long row. That is several times quicker, and is wrong only at the rows' ends.
    """
    bands = [opening(grey[:, top * COLUMNS : bottom * COLUMNS], reach) for top, bottom, reach in _RIDGE_BANDS]
    return grey - np.concatenate(bands, axis=1)


def thin_lines(rows: Array) -> Array:
    """The top-hat of an image's (n, columns) rows, as a whole percentage of the brightness around each pixel."""
    opened = opening(rows, max(round(_LINE_WIDTH * rows.shape[1] / 2), 2))
    percent = (rows - opened) * np.float32(100) / (opened + np.float32(_LINE_DARK))
    return np.floor(np.minimum(percent + 1e-3, 255))  # 1e-3 keeps rounding error from lowering a whole number


def lines_on_ground(lines: Array, whole: Array) -> Array:
    """Draw (n, 32) rows of `thin_lines` on a background: half the mean level of the same row of the `whole` picture.

    The retina subtracts the background again, but the confidence uses it to recognise the road.
    """
    ground = np.floor(whole @ np.full((COLUMNS, COLUMNS), 0.5 / COLUMNS, np.float32))
    return np.minimum(ground + lines * np.float32(_LINE_GAIN) + _LINE_GROUND, 255)
