"""Things that change a picture but not the right steering, painted at random over training views.

They are drawn on the image, from nothing but noise: none of it comes from the simulator's conditions.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates

from alvinn.pilot.retina import COLUMNS, PIXELS, ROWS
from sim.arrays import Array
from sim.camera import Camera

_ROW, _COLUMN = (axis.ravel() for axis in np.indices((ROWS, COLUMNS), np.float32))
_DOWN = _ROW / (ROWS - 1)
_MASKS = 768
_NOISE_BANK = 2**18

# The share of views that get each kind of clutter.
OWN_ROAD_AHEAD = 0.3  # of "far": the same road from another place, which teaches it to trust the near rows
SHARES = {"far": 0.3, "near": 0.12, "patches": 0.7, "veil": 0.35, "beam": 0.4, "spots": 0.65, "dim": 0.3}


def _patches(rng: np.random.Generator) -> Array:
    """Blobs: half of them flat on the picture, half lying on the ground in perspective."""
    if rng.random() < 0.5:
        at = np.array([_ROW * rng.uniform(0.04, 0.4), _COLUMN * rng.uniform(0.04, 0.2)])
    else:
        ground = Camera().to_ground(np.maximum(_ROW, 3), _COLUMN) * np.exp(1j * rng.normal(0, 0.15))
        at = np.array([ground.real / rng.uniform(2, 9), ground.imag / rng.uniform(1.5, 7)])
    knots = rng.standard_normal((2, 16, 16))
    at += rng.uniform(0, 16, (2, 1))
    coarse, fine = (map_coordinates(knots[i], at * scale, order=1, mode="grid-wrap") for i, scale in enumerate((1, 4)))
    height = coarse + rng.uniform(0.1, 0.5) * fine
    level = np.sort(height)[int(PIXELS * rng.uniform(0.4, 0.95))]
    return np.asarray(((height - level) * 8 + 0.5).clip(0, 1))


def _spots(rng: np.random.Generator) -> Array:
    row, column, radius = rng.uniform([0, 0, 0.7], [ROWS, COLUMNS, 2.4], (rng.integers(3, 18), 3)).T[:, :, None]
    return np.asarray((radius + 0.5 - np.hypot((_ROW - row) * 0.75, _COLUMN - column)).clip(0, 1).max(axis=0))


def _beam(rng: np.random.Generator) -> Array:
    aside = (_COLUMN - (COLUMNS - 1) / 2 - rng.normal(0, 1.5)) / (
        rng.uniform(7, 14) * (1 + rng.uniform(0.2, 1.2) * (_DOWN - 0.3))
    )
    reach = ((_ROW - rng.uniform(2, 6)) / rng.uniform(2, 14)).clip(0, 1) ** 0.7
    return np.asarray(np.exp(-np.minimum(aside**4, 20)) * reach)


@cache
def _banks() -> tuple[Array, ...]:
    rng = np.random.default_rng(0)
    masks = [np.array([make(rng) for _ in range(_MASKS)], np.float32) for make in (_patches, _spots, _beam)]
    return *masks, sliding_window_view(rng.standard_normal(_NOISE_BANK + 3 * PIXELS, np.float32), 3 * PIXELS)


def add_clutter(planes: Array, strangers: Array, rng: np.random.Generator, amount: float = 1.0) -> None:
    """Change (n, 3, 960) planes in place. `strangers` are planes of other roads."""
    patches, spots, beams, noise = _banks()

    def uniform(low: float, high: float, *shape: int) -> Array:
        return rng.uniform(low, high, shape).astype(np.float32)

    def some(kind: str) -> tuple[Array, int]:
        chosen = np.flatnonzero(rng.random(len(planes)) < amount * SHARES[kind])
        return chosen, len(chosen)

    def pick(bank: Array, count: int) -> Array:
        return np.asarray(bank[rng.integers(len(bank), size=count)])

    def paint(chosen: Array, colour: Array, cover: Array) -> None:
        part = planes[chosen]
        change = colour - part
        change *= cover[:, None]
        part += change
        planes[chosen] = part

    # Another road ahead or behind, as at a change of type.
    chosen, n = some("far")
    ahead = np.where(
        uniform(0, 1, n, 1, 1) < OWN_ROAD_AHEAD, pick(planes, n) * uniform(0.5, 1.5, n, 1, 1), pick(strangers, n)
    )
    paint(chosen, ahead, ((uniform(0.1, 0.6, n, 1) - _DOWN) * 15 + 0.5).clip(0, 1))
    chosen, n = some("near")
    paint(chosen, pick(strangers, n), ((_DOWN - uniform(0.35, 1, n, 1)) * 15 + 0.5).clip(0, 1))

    chosen, n = some("patches")
    gain = np.where(uniform(0, 1, n, 1, 1) < 0.8, uniform(0.4, 0.75, n, 1, 1), uniform(1.1, 1.5, n, 1, 1))
    planes[chosen] *= 1 + (gain * uniform(0.88, 1.12, n, 3, 1) - 1) * pick(patches, n)[:, None]
    chosen, n = some("veil")
    paint(chosen, uniform(120, 220, n, 1, 1), uniform(0, 0.4, n, 1) + uniform(0, 0.6, n, 1) * (1 - _DOWN) ** 3)
    chosen, n = some("beam")
    planes[chosen] *= pick(beams, n)[:, None] + uniform(0.02, 0.1, n, 3, 1)
    chosen, n = some("spots")
    shade = 230 * uniform(0, 1, n, 1, 1) ** 2 * uniform(0.85, 1.15, n, 3, 1)
    paint(chosen, shade, pick(spots, n) * uniform(0.5, 1, n, 1))

    n = len(planes)
    dim = uniform(0, 1, n, 1, 1) < SHARES["dim"]
    planes *= np.where(dim, uniform(0.25, 0.6, n, 1, 1), uniform(0.7, 1.1, n, 1, 1)) * uniform(0.8, 1.2, n, 3, 1)
    grain = pick(noise, n).reshape(planes.shape)
    grain *= np.where(dim | (uniform(0, 1, n, 1, 1) < 0.2), uniform(2, 10, n, 1, 1), uniform(0, 2, n, 1, 1))
    planes += grain
    planes.clip(0, 255, out=planes)
