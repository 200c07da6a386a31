"""Shifted and turned views (Pomerleau, 1991): what the camera would have seen from beside the car.

A good driver never shows how to get back to the lane. Views are warped from the recorded frame, on the
assumption of flat ground, and relabelled to steer toward the same look-ahead point.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array

from alvinn.data.geometry import Ground
from sim.arrays import Array
from sim.camera import COLUMNS, PIXELS, ROWS

MAX_SHIFT_M, MAX_TURN = 1.25, np.radians(6)  # as in the paper
NEAR_SIZE = 0.4  # near views shift by up to this share of the most: 0.5 m, which is as far as a good pilot strays
GROUP = 16  # frames that share a warp, so that one sparse matrix product warps them all
_WARPS = 384  # about seven steps of each of shift, turn and bend
# Gentle views raise their share of the largest turn and bend to this power, so half of them have 3% or less.
_GENTLE_POWER = 5
_FILL_WITHIN_M = 25.0  # missing ground is filled in only this far; further off, a view hardly leaves the frame
_BEND_WITHIN_M = 50.0  # a bend stops growing here, or its parabola would throw the horizon out of the picture
_VAN_HALF_VIEW = 0.67  # the tangent of half of the horizontal field of view of the simulated van's camera
_DARK = 25.0  # levels of 255; keeps a ratio of two dark pixels near 1
_HEADLIT = 1.75  # a headlit frame is this many times as bright just ahead as at the far sides
_ROW, _COLUMN = np.indices((ROWS, COLUMNS), float).reshape(2, -1)


def lens(ground: Ground) -> float:
    """Return the width of the field of view relative to the simulator's camera.

    The turns and distances in this module are given for that camera, and are scaled by this width for others.
    """
    edge = ground.to_ground(0.4 * ROWS, COLUMNS - 0.5)
    return float(np.clip(edge.imag / max(edge.real, 1e-3) / _VAN_HALF_VIEW, 0.1, 2))


def largest_move(ground: Ground, bend: float) -> Array:
    """Return the largest shift, turn and bend. The bend, a curvature added to the road, is not in the paper."""
    return np.array([MAX_SHIFT_M, MAX_TURN * lens(ground), bend])


def _bent(ground: Ground, point: Array, bend: Array | float) -> Array:
    return point + 0.5j * bend * np.minimum(point.real, _BEND_WITHIN_M / lens(ground)) ** 2


def lookaheads_from(ground: Ground, lookaheads: Array, shift_m: Array, turn: Array, bend: Array) -> Array:
    """Return the same look-ahead points as seen from the view that `warp` makes."""
    return (_bent(ground, lookaheads, bend) - 1j * shift_m) * np.exp(-1j * turn)


def warp(ground: Ground, shift_m: float, turn: float, bend: float = 0.0) -> csr_array:
    """The (960, 960) matrix from a frame to the view `shift_m` to its right and turned `turn` to the right."""
    return resampling(ground, _bent(ground, moved_ground(ground, shift_m, turn), -bend))


def moved_ground(ground: Ground, shift_m: Array | float, turn: Array | float) -> Array:
    """Return the ground point that each pixel of a view shows, relative to the car that recorded the frame."""
    return ground.to_ground(_ROW, _COLUMN) * np.exp(1j * turn) + 1j * shift_m


def source_pixels(ground: Ground, seen: Array) -> tuple[Array, Array]:
    """Return the row and column of the frame to copy each pixel of a view from, given its ground point in `seen`."""
    points = ground.to_ground(_ROW, _COLUMN)
    # Ground that was out of view is filled from further along the car's heading, as a road runs that way.
    widening = ground.width_m / 2 * max(ground.perspective, 1e-6) / ground.depth_m
    in_view_from = ground.near_m + (np.abs(seen.imag) - ground.width_m / 2 * (1 - 1 / COLUMNS)) / widening
    fills = (points.real < _FILL_WITHIN_M / lens(ground)) & (in_view_from < ground.to_ground(0.0).real)
    from_row, from_column = ground.to_pixel(
        np.where(fills, np.maximum(seen.real, in_view_from), seen.real) + 1j * seen.imag
    )
    return np.where(ground.is_sky(_ROW), _ROW.astype(from_row.dtype), from_row), from_column  # the sky only turns


def resampling(ground: Ground, seen: Array) -> csr_array:
    """Return `source_pixels` as a sparse (960, 960) matrix, which interpolates between the four nearest pixels."""
    from_row, from_column = source_pixels(ground, seen)
    top, down = np.divmod(from_row.clip(0, ROWS - 1.001), 1)
    left, right = np.divmod(from_column.clip(0, COLUMNS - 1.001), 1)
    sources = (top * COLUMNS + left).astype(np.int32)[:, None] + np.array([0, 1, COLUMNS, COLUMNS + 1], np.int32)
    weights = np.column_stack([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right])
    starts = np.arange(0, 4 * PIXELS + 1, 4, dtype=np.int32)
    return csr_array((weights.astype(np.float32).ravel(), sources.ravel(), starts), shape=(PIXELS, PIXELS))


def in_headlights(frames: Array) -> Array:
    """A mask of the frames that are far brighter just ahead than at the far sides."""
    ahead, sides = (part.mean(axis=(1, 2)) + 40 for part in (frames[:, 18:, 12:20, 1], frames[:, :12, ::31, 1]))
    return ahead > _HEADLIT * sides


def beam_of(frames: Array) -> Array:
    """The brightness, (960,), that headlit frames have in common."""
    mean = frames[..., 1].mean(axis=0, dtype=np.float32)
    return gaussian_filter(mean + mean[:, ::-1], (0.7, 1)).ravel() / 2


def even_moves(count: int, near_share: float) -> Array:
    """Return (count, 3) shares of the largest shift, turn and bend.

    Irrational steps spread the moves evenly, and each move comes with its mirror image.
    """
    moves = 2 * ((np.arange(count // 2)[:, None] + 0.5) * [0.8191725, 0.6710436, 0.5497005] % 1) - 1
    moves[: round(near_share * len(moves)), 0] *= NEAR_SIZE
    return np.concatenate([moves, -moves])


class Views:
    """A bank of warps, each with its shift, turn and bend."""

    def __init__(self, ground: Ground, bend: float, near_share: float, gentle: bool) -> None:
        """With `gentle`, most views turn and bend only a little.

        Turning and bending blur the far road, which a network needs in order to choose its speed.
        """
        shares = even_moves(_WARPS, near_share)
        shares[:, 1:] **= _GENTLE_POWER if gentle else 1
        self.moves = shares * largest_move(ground, bend)
        self.warps = [warp(ground, *move) for move in self.moves]


def warped(
    frames: Array, warps: Sequence[csr_array], rng: np.random.Generator, group: int = GROUP
) -> tuple[Array, Array]:
    """Return one random view of each frame, as planes (n, 3, 960), and the index of the warp that made each view."""
    chosen = np.repeat(rng.integers(len(warps), size=-(-len(frames) // group)), group)[: len(frames)]
    planes = np.empty((len(frames), 3, PIXELS), np.float32)
    for start in range(0, len(frames), group):
        by_pixel = frames[start : start + group].reshape(-1, 3 * PIXELS).T.astype(np.float32, order="C")
        planes[start : start + group] = (warps[chosen[start]] @ by_pixel.reshape(PIXELS, -1)).reshape(PIXELS, 3, -1).T
    _hold_beam_still(planes, frames, warps, chosen)
    return planes, chosen


def _hold_beam_still(planes: Array, frames: Array, warps: Sequence[csr_array], chosen: Array) -> None:
    """Put the headlights' beam back in the middle of each headlit view, in place.

    Headlights move with the car, but a warp drags their beam along with the ground. Without this step, a network learns
    to steer toward the beam, which in real night driving is always straight ahead.
    """
    lit = np.flatnonzero(in_headlights(frames))
    if not lit.size:
        return
    beam = beam_of(frames[lit]) + _DARK
    gains = {index: beam / (warps[index] @ beam) for index in set(chosen[lit].tolist())}
    for row in lit.tolist():
        picture = planes[row]
        picture += _DARK
        picture *= gains[chosen[row]]
        picture -= _DARK
    planes.clip(0, 255, out=planes)


views_for = lru_cache(maxsize=4)(Views)
