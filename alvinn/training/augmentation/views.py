"""Shifted and turned views (Pomerleau, 1991): what the camera would have seen from beside the car.

A good driver never shows how to get back to the lane. Views are warped from the recorded frame, on the
assumption of flat ground, and relabelled to steer toward the same aim point.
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
NEAR_SIZE = 0.4  # of the shift, for the views that stay near the teacher's line: 0.5 m, as far as a good pilot strays
GROUP = 16  # frames that share a warp, so that it is one sparse product
_WARPS = 384  # about seven steps of each of shift, turn and bend
_GENTLE_POWER = 5  # of a share of the largest turn or bend: half of the views then have 3% of it or less
_FILL_WITHIN_M = 25.0  # further off, a view hardly leaves the frame
_BEND_WITHIN_M = 50.0  # a bend's parabola would throw the horizon out of the picture
_VANS_LENS = 0.67  # the tangent of half of its view's width
_DARK = 25.0  # levels of 255; keeps a ratio of two dark pixels near 1
_HEADLIT = 1.75  # times as bright
_ROW, _COLUMN = np.indices((ROWS, COLUMNS), float).reshape(2, -1)


def lens(ground: Ground) -> float:
    """How wide the view is: 1 for the simulator's camera, for which the turns and distances here are given."""
    edge = ground.to_ground(0.4 * ROWS, COLUMNS - 0.5)
    return float(np.clip(edge.imag / max(edge.real, 1e-3) / _VANS_LENS, 0.1, 2))


def largest_move(ground: Ground, bend: float) -> Array:
    """Shift, turn and bend. The bend, a curvature added to the road, is not in the paper."""
    return np.array([MAX_SHIFT_M, MAX_TURN * lens(ground), bend])


def _bent(ground: Ground, point: Array, bend: Array | float) -> Array:
    return point + 0.5j * bend * np.minimum(point.real, _BEND_WITHIN_M / lens(ground)) ** 2


def lookaheads_from(ground: Ground, lookaheads: Array, shift_m: Array, turn: Array, bend: Array) -> Array:
    """The same aims, as the view of a `warp` has them."""
    return (_bent(ground, lookaheads, bend) - 1j * shift_m) * np.exp(-1j * turn)


def warp(ground: Ground, shift_m: float, turn: float, bend: float = 0.0) -> csr_array:
    """The (960, 960) matrix from a frame to the view `shift_m` to its right and turned `turn` to the right."""
    return resampling(ground, _bent(ground, moved_ground(ground, shift_m, turn), -bend))


def moved_ground(ground: Ground, shift_m: Array | float, turn: Array | float) -> Array:
    """What each pixel of a view shows, in the frame of the car that recorded."""
    return ground.to_ground(_ROW, _COLUMN) * np.exp(1j * turn) + 1j * shift_m


def source_pixels(ground: Ground, seen: Array) -> tuple[Array, Array]:
    """The row and the column of a frame from which each pixel of a view takes the point that it has `seen`."""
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
    """The same as a matrix, which interpolates."""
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
    """(count, 3) shares of the largest move: evenly spread, by irrational steps, and in mirror pairs."""
    moves = 2 * ((np.arange(count // 2)[:, None] + 0.5) * [0.8191725, 0.6710436, 0.5497005] % 1) - 1
    moves[: round(near_share * len(moves)), 0] *= NEAR_SIZE
    return np.concatenate([moves, -moves])


class Views:
    """A bank of warps, each with its shift, turn and bend."""

    def __init__(self, ground: Ground, bend: float, near_share: float, gentle: bool) -> None:
        """Most `gentle` ones turn and bend little, since that blurs the far road, which is what tells a speed."""
        shares = even_moves(_WARPS, near_share)
        shares[:, 1:] **= _GENTLE_POWER if gentle else 1
        self.moves = shares * largest_move(ground, bend)
        self.warps = [warp(ground, *move) for move in self.moves]


def warped(
    frames: Array, warps: Sequence[csr_array], rng: np.random.Generator, group: int = GROUP
) -> tuple[Array, Array]:
    """One view of each frame, as planes (n, 3, 960), and which warp made it."""
    chosen = np.repeat(rng.integers(len(warps), size=-(-len(frames) // group)), group)[: len(frames)]
    planes = np.empty((len(frames), 3, PIXELS), np.float32)
    for start in range(0, len(frames), group):
        by_pixel = frames[start : start + group].reshape(-1, 3 * PIXELS).T.astype(np.float32, order="C")
        planes[start : start + group] = (warps[chosen[start]] @ by_pixel.reshape(PIXELS, -1)).reshape(PIXELS, 3, -1).T
    _hold_beam_still(planes, frames, warps, chosen)
    return planes, chosen


def _hold_beam_still(planes: Array, frames: Array, warps: Sequence[csr_array], chosen: Array) -> None:
    """Headlights move with the car, but the warp drags their beam along with the ground.

    Left so, a network learns to steer toward the beam, which at night is always dead ahead.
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
