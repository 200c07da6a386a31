"""Draws upright boards over the ground. A board is cut into a span for each row, and each span into pixels."""

import numpy as np

from sim.arrays import Array
from sim.camera import Camera
from sim.render.props import ELLIPSE, SIGHT_M, TRIANGLE, spread
from sim.scene import Pose

_NEAREST_M = 1.0
_FADE_M = 40.0  # boards fade in over the last part of SIGHT_M


def _cells(low: Array, high: Array, size: int) -> tuple[Array, Array, Array]:
    """Cut intervals on a pixel axis into pixels. Returns each piece's interval, its pixel, and the share covered."""
    low, high = (low + 0.5).clip(0, size), (high + 0.5).clip(0, size)
    first = low.astype(np.intp)
    owner, cell = spread(first, (np.ceil(high).astype(np.intp) - first) * (high > low))
    edge = cell.astype(np.float32)
    return owner, cell, np.minimum(high.take(owner), edge + 1) - np.maximum(low.take(owner), edge)


def draw_boards(image: Array, points: Array, boards: Array, camera: Camera, pose: Pose, tilt: Array) -> None:
    """Paint `boards` into `image`. Their positions go into `points`, so that fog and headlights use their distance."""
    car = boards["car"]
    position, turn = pose.position[car], np.exp(-1j * pose.heading)[car]
    start, end = ((np.array([boards["start"], boards["end"]]) - position) * turn).astype(np.complex64)
    middle = (start + end) / 2
    order = np.flatnonzero((np.minimum(start.real, end.real) > _NEAREST_M) & (np.abs(middle.imag) < middle.real + 3))
    # Sort from far to near. Rounding keeps the parts of one car in their listed order, and int16 sorts fastest.
    order = order[np.argsort(-np.rint(middle.real[order]).astype(np.int16), kind="stable")]
    boards, car, start, end, middle = boards.take(order), car[order], start[order], end[order], middle[order]

    jolt = ((tilt.real[car] + tilt.imag[car] * middle.imag / middle.real) * camera.focal[0]).astype(np.float32)
    top, bottom = (camera.to_pixel(middle, boards[edge])[0] - jolt for edge in ("top", "bottom"))
    one, other = (camera.to_pixel(point, boards["top"] / 2)[1] for point in (start, end))
    half = np.abs(one - other) / 2 + boards["radius"] * camera.focal[1] / middle.real

    board, row, row_cover = _cells(top, bottom, camera.rows)
    down = ((row.astype(np.float32) - top[board]) / (bottom - top)[board]).clip(0, 1)
    # Pull `down` toward the middle, so that the tip of a shape still has some width.
    down = 0.5 + (down - 0.5) * (1 - 0.6 / np.maximum(bottom - top, 0.6))[board]
    shape = boards["shape"][board]
    outline = np.where(shape == ELLIPSE, 2 * np.sqrt(down * (1 - down)), np.where(shape == TRIANGLE, down, 1))
    centre, reach = ((one + other) / 2)[board], half[board] * outline
    row_cover *= ((SIGHT_M - np.abs(middle)) / _FADE_M).clip(0, 1)[board]
    colour = boards["colour"].T[:, board] * (1.12 - 0.3 * down)

    span, column, cover = _cells(centre - reach, centre + reach, camera.columns)
    cover *= row_cover.take(span)
    pixels = camera.rows * camera.columns
    pixel = (car[board] * pixels + row * camera.columns).take(span) + column
    red = (car[board] * (2 * pixels)).take(span) + pixel  # where that pixel's first channel is in `image`

    # The nearest board that fills a pixel hides everything behind it. Nearer boards blend in by the share they cover.
    solid = np.flatnonzero(cover > 0.99)
    front = np.full(points.size, -1)
    np.maximum.at(front, pixel[solid], solid)
    depth = np.arange(len(pixel)) - front.take(pixel)
    filling, partial = np.flatnonzero(depth == 0), np.flatnonzero(depth > 0)
    total = np.zeros(points.size, np.float32)
    np.add.at(total, pixel[partial], cover[partial])
    share = cover[partial] / np.maximum(total.take(pixel[partial]), 1)
    filled, filled_span = red[filling], span[filling]
    touched, touched_span = red[partial], span[partial]
    for channel in range(3):
        plane = image.ravel()[channel * pixels :]
        plane[filled] = colour[channel].take(filled_span)
        np.add.at(plane, touched, share * (colour[channel].take(touched_span) - plane.take(touched)))
    seen = np.flatnonzero((depth >= 0) & (cover > 0.5))
    points.ravel()[pixel[seen]] = middle[board].take(span[seen])
