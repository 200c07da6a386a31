"""Things that change a picture but not the right steering, painted at random over training views.

They are drawn on the image, from nothing but noise: none of it comes from the simulator's conditions. Sizes are in
pixels, or in metres on the ground, and colours in levels of 255. Each range is drawn from evenly, and reaches a little
beyond what a road in bad weather shows.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates

from alvinn.data.geometry import Ground
from alvinn.training.augmentation.decoys import decoys
from sim.arrays import Array
from sim.camera import COLUMNS, PIXELS, ROWS, Camera

_ROW, _COLUMN = (axis.ravel() for axis in np.indices((ROWS, COLUMNS), np.float32))
_DOWN = _ROW / (ROWS - 1)
# Any sight has its horizon where the simulator's camera does, or none, so that camera's perspective serves for all.
_GROUND = Camera().to_ground(np.maximum(_ROW, 4), _COLUMN)
_MASKS = 768  # shapes of each kind: too many to learn by heart
_NOISE = 2**18  # numbers that all the sensor noise is cut from
_BANK, _MILD = 2560, 512  # clutters in all, and how many of them are mild
MILD_SHARE = 0.4  # of each kind's share, for a network that must trust the far road

# The share of views that get each kind of clutter. On average a view has three.
OWN_ROAD_AHEAD = 0.09
SHARES = {
    "far": 0.21,
    "near": 0.12,
    "slabs": 0.35,
    "patches": 0.65,
    "veil": 0.35,
    "beam": 0.4,
    "spots": 0.65,
    "dim": 0.3,
}


def _patches(rng: np.random.Generator) -> Array:
    """Blobs: half of them flat on the picture, half lying on the ground in perspective."""
    if rng.random() < 0.5:
        at = np.array([_ROW * rng.uniform(0.04, 0.4), _COLUMN * rng.uniform(0.04, 0.2)])
    else:
        ground = _GROUND * np.exp(1j * rng.normal(0, 0.15))
        at = np.array([ground.real / rng.uniform(2, 9), ground.imag / rng.uniform(1.5, 7)])
    knots = rng.standard_normal((2, 16, 16))
    at += rng.uniform(0, 16, (2, 1))
    coarse, fine = (map_coordinates(knots[i], at * scale, order=1, mode="grid-wrap") for i, scale in enumerate((1, 4)))
    height = coarse + rng.uniform(0.1, 0.5) * fine
    level = np.sort(height)[int(PIXELS * rng.uniform(0.4, 0.95))]
    return ((height - level) * 8 + 0.5).clip(0, 1)


def _slabs(rng: np.random.Generator) -> Array:
    """Rectangles that lie on the ground, along the road."""
    ground = _GROUND * np.exp(1j * rng.normal(0, 0.06))
    along, across, length, width = rng.uniform([2, -2.5, 0.7, 0.2], [16, 2.5, 4, 1.2], (rng.integers(1, 5), 4)).T[
        ..., None
    ]
    rows_per_m, columns_per_m = np.array(Camera().focal)[:, None] / ground.real
    rows_inside = (length - np.abs(ground.real - along)) * rows_per_m * Camera().height_m / ground.real
    columns_inside = (width - np.abs(ground.imag - across)) * columns_per_m
    return (np.minimum(rows_inside, columns_inside) + 0.5).clip(0, 1).max(axis=0)


def _spots(rng: np.random.Generator) -> Array:
    row, column, radius = rng.uniform([0, 0, 0.7], [ROWS, COLUMNS, 2.4], (rng.integers(3, 18), 3)).T[:, :, None]
    return (radius + 0.5 - np.hypot((_ROW - row) * 0.75, _COLUMN - column)).clip(0, 1).max(axis=0)


def _beam(rng: np.random.Generator) -> Array:
    aside = (_COLUMN - (COLUMNS - 1) / 2 - rng.normal(0, 1.5)) / (
        rng.uniform(7, 14) * (1 + rng.uniform(0.2, 1.2) * (_DOWN - 0.3))
    )
    reach = ((_ROW - rng.uniform(2, 6)) / rng.uniform(2, 14)).clip(0, 1) ** 0.7
    return np.exp(-np.minimum(aside**4, 20)) * reach


def _rows_above(edge: Array) -> Array:
    return ((edge - _DOWN) * 15 + 0.5).clip(0, 1)


@lru_cache(maxsize=2)
def _bank(ground: Ground, other_roads: bool) -> tuple[Array, Array]:
    """Whatever is painted over a picture comes to picture × gain + glow. Each is (_BANK, 3, 960).

    Painting every view afresh would take longer than learning from it.
    """
    rng, strangers = np.random.default_rng(0), decoys(ground)
    patches, slabs, spots, beams = (
        np.array([make(rng) for _ in range(_MASKS)], np.float32) for make in (_patches, _slabs, _spots, _beam)
    )
    gain, glow = np.ones((_BANK, 3, PIXELS), np.float32), np.zeros((_BANK, 3, PIXELS), np.float32)

    def uniform(low: float, high: float, *shape: int) -> Array:
        return rng.uniform(low, high, shape).astype(np.float32)

    def some(kind: str, wanted: bool = True) -> tuple[Array, int]:
        odds = wanted * SHARES[kind] * np.where(np.arange(_BANK) < _MILD, MILD_SHARE, 1)
        chosen = np.flatnonzero(rng.random(_BANK) < odds)
        return chosen, len(chosen)

    def pick(bank: Array, count: int) -> Array:
        return bank[rng.integers(len(bank), size=count)]

    def light(chosen: Array | slice, factor: Array) -> None:
        gain[chosen] *= factor
        glow[chosen] *= factor

    def paint(chosen: Array, colour: Array, cover: Array) -> None:
        light(chosen, 1 - cover[:, None])
        glow[chosen] += colour * cover[:, None]

    # Another road ahead or behind, as at a change of type.
    chosen, n = some("far", other_roads)
    paint(chosen, pick(strangers, n), _rows_above(uniform(0.1, 0.6, n, 1)))
    chosen, n = some("near", other_roads)
    paint(chosen, pick(strangers, n), 1 - _rows_above(uniform(0.35, 1, n, 1)))

    for kind, masks, darker in (("slabs", slabs, 0.55), ("patches", patches, 0.8)):
        chosen, n = some(kind)
        shade = np.where(uniform(0, 1, n, 1, 1) < darker, uniform(0.4, 0.75, n, 1, 1), uniform(1.1, 1.5, n, 1, 1))
        light(chosen, 1 + (shade * uniform(0.88, 1.12, n, 3, 1) - 1) * pick(masks, n)[:, None])
    chosen, n = some("veil")
    paint(chosen, uniform(120, 220, n, 1, 1), uniform(0, 0.4, n, 1) + uniform(0, 0.6, n, 1) * (1 - _DOWN) ** 3)
    chosen, n = some("beam")
    light(chosen, pick(beams, n)[:, None] + uniform(0.02, 0.1, n, 3, 1))
    chosen, n = some("spots")
    shade = 230 * uniform(0, 1, n, 1, 1) ** 2 * uniform(0.85, 1.15, n, 3, 1)
    paint(chosen, shade, pick(spots, n) * uniform(0.5, 1, n, 1))

    n = _BANK
    dim = uniform(0, 1, n, 1, 1) < SHARES["dim"]
    brightness = np.where(dim, uniform(0.25, 0.6, n, 1, 1), uniform(0.7, 1.1, n, 1, 1))
    light(slice(None), brightness * uniform(0.8, 1.2, n, 3, 1))
    noise = pick(sliding_window_view(rng.standard_normal(_NOISE, np.float32), 3 * PIXELS), n).reshape(glow.shape)
    noise *= np.where(dim | (uniform(0, 1, n, 1, 1) < 0.2), uniform(2, 10, n, 1, 1), uniform(0, 2, n, 1, 1))
    glow += noise
    return gain, glow


def add_clutter(
    planes: Array, ground: Ground, rng: np.random.Generator, mild: bool = False, other_roads: bool = True
) -> None:
    """Change (n, 3, 960) planes in place."""
    # The same road from another place in the far rows teaches it to trust the near ones.
    chosen = np.flatnonzero(rng.random(len(planes)) < other_roads * OWN_ROAD_AHEAD * (MILD_SHARE if mild else 1))
    edge, brightness = rng.uniform([0.1, 0.5], [0.6, 1.5], (len(chosen), 1, 1, 2)).astype(np.float32).T.swapaxes(1, 3)
    ahead = planes[rng.integers(len(planes), size=len(chosen))] * brightness
    planes[chosen] += (ahead - planes[chosen]) * _rows_above(edge)

    gain, glow = _bank(ground, other_roads)
    picks = rng.integers(*((0, _MILD) if mild else (_MILD, _BANK)), len(planes))
    for picture, index in zip(planes, picks.tolist(), strict=True):  # one by one, so that nothing is copied
        picture *= gain[index]
        picture += glow[index]
    planes.clip(0, 255, out=planes)
