"""Clutter: things that change a picture but not the right steering, painted at random over training views.

Clutter is made from random numbers alone, and none of it comes from the simulator's conditions. Sizes are in pixels, or
in metres on the ground, and colours are in levels of 255. Each range is sampled uniformly, and reaches a little beyond
what a road in bad weather shows.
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
# An ROI frame has its horizon where the simulator's camera does, or has none. So that camera's perspective serves for
# every ROI frame.
_GROUND = Camera().to_ground(np.maximum(_ROW, 4), _COLUMN)
_MASKS = 768  # shapes of each kind, which is too many for a network to memorise
_NOISE = 2**18  # all the sensor noise is cut from this many random numbers
_BANK, _MILD = 2560, 512  # how many combinations of clutter there are, and how many of them are mild
MILD_SHARE = 0.4  # scales each share but that of dim light, for a network that must trust the far road

# The share of views that get each kind of clutter. On average a view has three.
OWN_ROAD_AHEAD = 0.09  # the far rows are swapped for those of another view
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
    """Return a mask of blobs. Half of the masks are flat on the picture, and half lie on the ground in perspective."""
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
    """Return a mask of rectangles that lie on the ground, along the road."""
    ground = _GROUND * np.exp(1j * rng.normal(0, 0.06))
    rectangles = rng.uniform([2, -2.5, 0.7, 0.2], [16, 2.5, 4, 1.2], (rng.integers(1, 5), 4))
    along, across, length, width = rectangles.T[..., None]
    rows_per_m, columns_per_m = np.array(Camera().focal)[:, None] / ground.real
    rows_inside = (length - np.abs(ground.real - along)) * rows_per_m * Camera().height_m / ground.real
    columns_inside = (width - np.abs(ground.imag - across)) * columns_per_m
    return (np.minimum(rows_inside, columns_inside) + 0.5).clip(0, 1).max(axis=0)


def _spots(rng: np.random.Generator) -> Array:
    row, column, radius = rng.uniform([0, 0, 0.7], [ROWS, COLUMNS, 2.4], (rng.integers(3, 18), 3)).T[:, :, None]
    return (radius + 0.5 - np.hypot((_ROW - row) * 0.75, _COLUMN - column)).clip(0, 1).max(axis=0)


def _beam(rng: np.random.Generator) -> Array:
    """Return the brightness of a made-up headlight beam at each pixel, from 0 to 1."""
    aside = (_COLUMN - (COLUMNS - 1) / 2 - rng.normal(0, 1.5)) / (
        rng.uniform(7, 14) * (1 + rng.uniform(0.2, 1.2) * (_DOWN - 0.3))
    )
    reach = ((_ROW - rng.uniform(2, 6)) / rng.uniform(2, 14)).clip(0, 1) ** 0.7
    return np.exp(-np.minimum(aside**4, 20)) * reach


def _rows_above(edge: Array) -> Array:
    """Return a soft mask of the rows above `edge`, which runs from 0 at the top to 1 at the bottom."""
    return ((edge - _DOWN) * 15 + 0.5).clip(0, 1)


@lru_cache(maxsize=2)
def _bank(ground: Ground, other_roads: bool) -> tuple[Array, Array]:
    """Make a fixed bank of clutter, because painting every view afresh would take longer than learning from it.

    Any combination of clutter comes to picture × gain + glow. Returns the gains and the glows, each (_BANK, 3, 960).
    Each step paints over the steps before it. All draw on one generator, so a new step changes the later ones' draws.
    """
    rng = np.random.default_rng(0)
    made_up_roads = decoys(ground)
    patches, slabs, spots, beams = (
        np.array([make(rng) for _ in range(_MASKS)], np.float32) for make in (_patches, _slabs, _spots, _beam)
    )
    gain, glow = np.ones((_BANK, 3, PIXELS), np.float32), np.zeros((_BANK, 3, PIXELS), np.float32)

    def uniform(low: float, high: float, *shape: int) -> Array:
        return rng.uniform(low, high, shape).astype(np.float32)

    def some(kind: str, wanted: bool = True) -> tuple[Array, int]:
        """Choose the entries of the bank that get this kind of clutter. Return their indices and their number."""
        chance = wanted * SHARES[kind] * np.where(np.arange(_BANK) < _MILD, MILD_SHARE, 1)
        chosen = np.flatnonzero(rng.random(_BANK) < chance)
        return chosen, len(chosen)

    def pick(bank: Array, count: int) -> Array:
        return bank[rng.integers(len(bank), size=count)]

    def multiply(chosen: Array | slice, factor: Array) -> None:
        gain[chosen] *= factor
        glow[chosen] *= factor

    def paint(chosen: Array, colour: Array, cover: Array) -> None:
        multiply(chosen, 1 - cover[:, None])
        glow[chosen] += colour * cover[:, None]

    # Paint another road in the far or the near rows, as happens where the road type changes.
    chosen, n = some("far", other_roads)
    paint(chosen, pick(made_up_roads, n), _rows_above(uniform(0.1, 0.6, n, 1)))
    chosen, n = some("near", other_roads)
    paint(chosen, pick(made_up_roads, n), 1 - _rows_above(uniform(0.35, 1, n, 1)))

    for kind, masks, darker in (("slabs", slabs, 0.55), ("patches", patches, 0.8)):
        chosen, n = some(kind)
        shade = np.where(uniform(0, 1, n, 1, 1) < darker, uniform(0.4, 0.75, n, 1, 1), uniform(1.1, 1.5, n, 1, 1))
        multiply(chosen, 1 + (shade * uniform(0.88, 1.12, n, 3, 1) - 1) * pick(masks, n)[:, None])
    chosen, n = some("veil")
    paint(chosen, uniform(120, 220, n, 1, 1), uniform(0, 0.4, n, 1) + uniform(0, 0.6, n, 1) * (1 - _DOWN) ** 3)
    chosen, n = some("beam")
    multiply(chosen, pick(beams, n)[:, None] + uniform(0.02, 0.1, n, 3, 1))
    chosen, n = some("spots")
    shade = 230 * uniform(0, 1, n, 1, 1) ** 2 * uniform(0.85, 1.15, n, 3, 1)
    paint(chosen, shade, pick(spots, n) * uniform(0.5, 1, n, 1))

    n = _BANK
    dim = uniform(0, 1, n, 1, 1) < SHARES["dim"]
    brightness = np.where(dim, uniform(0.25, 0.6, n, 1, 1), uniform(0.7, 1.1, n, 1, 1))
    multiply(slice(None), brightness * uniform(0.8, 1.2, n, 3, 1))
    noise = pick(sliding_window_view(rng.standard_normal(_NOISE, np.float32), 3 * PIXELS), n).reshape(glow.shape)
    noise *= np.where(dim | (uniform(0, 1, n, 1, 1) < 0.2), uniform(2, 10, n, 1, 1), uniform(0, 2, n, 1, 1))
    glow += noise
    return gain, glow


def add_clutter(
    planes: Array, ground: Ground, rng: np.random.Generator, mild: bool = False, other_roads: bool = True
) -> None:
    """Paint random clutter over (n, 3, 960) planes, in place."""
    # Some views get their far rows from another view of the same road. This teaches the network to trust the near rows.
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
