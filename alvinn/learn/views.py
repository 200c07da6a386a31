"""Shifted and turned views (Pomerleau, 1991): what the camera would have seen from beside the car.

A good driver never shows how to get back to the lane. Views are warped from the recorded frame, on the
assumption of flat ground, and relabelled to steer toward the same aim point.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array

from alvinn.learn.labels import as_steering
from alvinn.pilot.retina import COLUMNS, PIXELS, ROWS, as_planes
from sim.arrays import Array
from sim.camera import Camera

MAX_SHIFT_M = 1.25
MAX_TURN = np.radians(6)
MAX_SLIDE = 2.0  # columns, without geometry
MAX_BEND = 1 / 70  # not in the paper: curvature added to the road, so that a gentle lesson teaches sharp bends
SLIDE_STEERING = 0.1
MIRRORED = 0.3  # fewer than half, because a real course is not its own mirror image
SHIFT_GAIN = 1.25  # a shift is corrected a little harder than pure pursuit would
GROUP = 16  # frames that share a warp, so that it is one sparse product
_WARPS = 384
_FILL_WITHIN_M = 25.0
_BEND_WITHIN_M = 50.0
_DARK = 25.0  # keeps a ratio of two dark pixels near 1


def _bent(point: Array, bend: Array | float) -> Array:
    return np.asarray(point + 0.5j * bend * np.minimum(point.real, _BEND_WITHIN_M) ** 2)


def warp(camera: Camera, shift_m: float, turn: float, bend: float = 0.0) -> csr_array:
    """The (960, 960) matrix from a frame to the view `shift_m` to its right and turned `turn` to the right."""
    row, column = camera.pixels()
    ground = camera.to_ground(row, column)
    seen = _bent(ground * np.exp(1j * turn) + 1j * shift_m, -bend)
    # Ground that was out of view is filled from further along the car's heading, as a road runs that way.
    corners = camera.to_ground(np.array([ROWS - 1.0, ROWS - 2.0]), np.full(2, COLUMNS - 1.0))
    edge = corners[1] - corners[0]
    in_view_from = corners[0].real + (np.abs(seen.imag) - corners[0].imag) * edge.real / max(edge.imag, 1e-6)
    ahead = np.where(ground.real < _FILL_WITHIN_M, np.maximum(seen.real, in_view_from), seen.real)
    from_row, from_column = camera.to_pixel(ahead + 1j * seen.imag)
    from_row = np.where(camera.rays(row, column)[1] > 0, from_row, row)  # the sky only turns

    top, down = np.divmod(from_row.clip(0, ROWS - 1.001), 1)
    left, right = np.divmod(from_column.clip(0, COLUMNS - 1.001), 1)
    sources = (top * COLUMNS + left).astype(np.int32)[:, None] + np.array([0, 1, COLUMNS, COLUMNS + 1], np.int32)
    weights = np.column_stack([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right])
    starts = np.arange(0, 4 * PIXELS + 1, 4, dtype=np.int32)
    return csr_array((weights.astype(np.float32).ravel(), sources.ravel(), starts), shape=(PIXELS, PIXELS))


def headlit(frames: Array) -> Array:
    """Frames that are dark at the far sides and bright just ahead."""
    green = frames[..., 1]
    sides, ahead = (
        green[:, : ROWS * 2 // 5, :: COLUMNS - 1],
        green[:, ROWS * 3 // 5 :, COLUMNS * 3 // 8 : COLUMNS * 5 // 8],
    )
    return np.asarray(sides.mean(axis=(1, 2)) < 0.4 * ahead.mean(axis=(1, 2)))


def beam_of(frames: Array) -> Array:
    """The brightness, (960,), that headlit frames have in common."""
    mean = frames[..., 1].mean(axis=0, dtype=np.float32)
    return np.asarray(gaussian_filter(mean + mean[:, ::-1], (0.7, 1)).ravel() / 2)


class Views:
    def __init__(self, camera: Camera) -> None:
        # Evenly spread, by irrational steps, and in mirror pairs so that neither side is favoured.
        spread = 2 * ((np.arange(_WARPS // 2)[:, None] + 0.5) * [0.8191725, 0.6710436, 0.5497005] % 1) - 1
        self.moves = np.concatenate([spread, -spread]) * [MAX_SHIFT_M, MAX_TURN, MAX_BEND]
        self.warps = [warp(camera, *move) for move in self.moves]

    def __call__(self, frames: Array, aims: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """One view of each frame, as planes (n, 3, 960), and its steering."""
        chosen = np.repeat(rng.integers(_WARPS, size=-(-len(frames) // GROUP)), GROUP)[: len(frames)]
        planes = np.empty((len(frames), 3, PIXELS), np.float32)
        for start in range(0, len(frames), GROUP):
            by_pixel = frames[start : start + GROUP].reshape(-1, 3 * PIXELS).T.astype(np.float32, order="C")
            warped = self.warps[chosen[start]] @ by_pixel.reshape(PIXELS, -1)
            planes[start : start + GROUP] = warped.reshape(PIXELS, 3, -1).T
        self._hold_beam_still(planes, frames, chosen)
        shift, turn, bend = self.moves[chosen].T
        return planes, as_steering((_bent(aims, bend) - 1j * SHIFT_GAIN * shift) * np.exp(-1j * turn))

    def _hold_beam_still(self, planes: Array, frames: Array, chosen: Array) -> None:
        """Headlights move with the car, but the warp drags their beam along with the ground.

        Left so, a network learns to steer toward the beam, which at night is always dead ahead.
        """
        lit = np.flatnonzero(headlit(frames))
        if not lit.size:
            return
        beam = beam_of(frames[lit]) + _DARK
        gains = {index: beam / (self.warps[index] @ beam) for index in set(chosen[lit].tolist())}
        for row in lit.tolist():
            picture = planes[row]
            picture += _DARK
            picture *= gains[chosen[row]]
            picture -= _DARK
        planes.clip(0, 255, out=planes)


views_for = lru_cache(maxsize=4)(Views)


def resample_columns(planes: Array, from_column: Array) -> Array:
    blend = (1 - np.abs(np.arange(COLUMNS)[:, None] - from_column.clip(0, COLUMNS - 1))).clip(0)
    return np.asarray((planes.reshape(-1, COLUMNS) @ blend.astype(np.float32)).reshape(planes.shape))


def shifted_images(frames: Array, steering: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Views for a camera of unknown geometry: the picture slides sideways, and is perhaps mirrored.

    A road that appears further right calls for steering further right, by SLIDE_STEERING at the largest slide.
    """
    planes, steering = as_planes(frames), steering.copy()
    for start in range(0, len(frames), GROUP):
        group = slice(start, start + GROUP)
        slide = rng.uniform(-1, 1)
        from_column = np.arange(COLUMNS) - slide * MAX_SLIDE
        steering[group] += slide * SLIDE_STEERING
        if rng.random() < MIRRORED:
            from_column, steering[group] = from_column[::-1], -steering[group]
        planes[group] = resample_columns(planes[group], from_column)
    return planes, steering.clip(-1, 1)
