"""Draws upright boards over the ground, from far to near. A board's edges cover their pixels in part."""

import math

import numpy as np

from sim.arrays import Array
from sim.camera import Camera
from sim.compiled import compiled
from sim.scene import Pose

SIGHT_M = 130.0
RECTANGLE, ELLIPSE, TRIANGLE = range(3)
_NEAREST_M = 1.0
_FADE_M = 40.0  # boards fade in over the last part of SIGHT_M


def draw_boards(image: Array, points: Array, boards: Array, camera: Camera, pose: Pose, tilt: Array) -> None:
    """Paint `boards` into `image`, and put their positions in `points` so that fog and lights treat them rightly."""
    car = boards["car"]
    position, turn = pose.position[car], np.exp(-1j * pose.heading)[car]
    start, end = (boards["start"] - position) * turn, (boards["end"] - position) * turn
    middle = (start + end) / 2
    order = np.flatnonzero((np.minimum(start.real, end.real) > _NEAREST_M) & (np.abs(middle.imag) < middle.real + 3))
    # Car by car, far to near. Rounding keeps the parts of one vehicle in the order they were listed.
    order = order[np.argsort(car[order] * 1000 - np.rint(middle.real[order]), kind="stable")]
    boards, car, start, end, middle = boards.take(order), car[order], start[order], end[order], middle[order]

    jolt = (tilt.real[car] + tilt.imag[car] * middle.imag / middle.real) * camera.focal[0]
    top, bottom = (camera.to_pixel(middle, boards[edge])[0] - jolt for edge in ("top", "bottom"))
    one, other = (camera.to_pixel(point, boards["top"] / 2)[1] for point in (start, end))
    half = np.abs(one - other) / 2 + boards["radius"] * camera.focal[1] / middle.real
    firsts = np.searchsorted(car, np.arange(len(image) + 1))
    _fill(image, points, camera.columns, firsts, boards, middle, top, bottom, (one + other) / 2, half)


@compiled
def _covered(low: float, high: float, cell: int) -> float:
    """The share of a row or a column that lies between two positions."""
    return min(high, cell + 0.5) - max(low, cell - 0.5)


@compiled
def _cells(low: float, high: float, count: int) -> tuple[int, int]:
    return max(math.floor(low + 0.5), 0), min(math.ceil(high + 0.5), count)


@compiled
def _fill(
    image: Array,
    points: Array,
    columns: int,
    firsts: Array,
    boards: Array,
    middle: Array,
    top: Array,
    bottom: Array,
    centre: Array,
    half: Array,
) -> None:
    """A board that fills a pixel hides all behind it. The others are summed, so that neighbours leave no seam."""
    pixels = image.shape[2]
    sums = np.zeros((pixels, 4), np.float32)  # of each colour times its cover, and of the covers
    for car in range(len(image)):
        if firsts[car] == firsts[car + 1]:
            continue
        for index in range(firsts[car], firsts[car + 1]):
            board, height = boards[index], bottom[index] - top[index]
            opacity = min(max((SIGHT_M - abs(middle[index])) / _FADE_M, 0.0), 1.0)
            for row in range(*_cells(top[index], bottom[index], pixels // columns)):
                down = min(max((row - top[index]) / height, 0.0), 1.0)
                down = 0.5 + (down - 0.5) * (1 - 0.6 / max(height, 0.6))  # the tip of a shape still has some width
                outline = down if board["shape"] == TRIANGLE else 1.0
                outline = 2 * math.sqrt(down * (1 - down)) if board["shape"] == ELLIPSE else outline
                left, right = centre[index] - half[index] * outline, centre[index] + half[index] * outline
                light, row_cover = 1.12 - 0.3 * down, opacity * _covered(top[index], bottom[index], row)
                for column in range(*_cells(left, right, columns)):
                    pixel, cover = row * columns + column, row_cover * _covered(left, right, column)
                    if cover > 0.5:
                        points[car, pixel] = middle[index]
                    for channel in range(3):
                        colour = board["colour"][channel] * light
                        if cover > 0.99:
                            image[car, channel, pixel], sums[pixel, channel] = colour, 0
                        else:
                            sums[pixel, channel] += cover * colour
                    sums[pixel, 3] = 0 if cover > 0.99 else sums[pixel, 3] + cover
        for pixel in range(pixels):
            cover = sums[pixel, 3]
            if cover:
                for channel in range(3):
                    behind = image[car, channel, pixel]
                    image[car, channel, pixel] += (sums[pixel, channel] - cover * behind) / max(cover, 1)
                    sums[pixel, channel] = 0
                sums[pixel, 3] = 0
