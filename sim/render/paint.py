"""Pictures of the road from above and of the sky, from a seed, at any resolution.

The same seed gives the same features at every resolution, so the camera and the window see one world.
"""

import zlib

import numpy as np

from sim.arrays import Array
from sim.road import Material, Road, Stripe
from sim.toml_file import Colour

PERIOD_M = 200.0  # the length of a road's strip of texture, whose two ends match
HALF_WIDTH_M = 16.0
SHADED_SHARE = 0.2
REPAIRS = 28  # the number of repairs on a strip of worn road
BRIGHTEST_REPAIR = 1.25  # relative to the road; some repairs are darker than the road, and some are lighter
DRIFT_M = 2.5  # how far to either side shade and repairs may lie from where they were painted
WORN_SHARE = 1 / 3
HAZE = (198, 212, 226)
SKY_TOP = 0.6  # radians above the horizon that the panorama reaches
SKY_BOTTOM = -0.04


def _blend_weights(samples: int, knots: int) -> Array:
    """Weights of shape (samples, knots) that interpolate smoothly around a ring of knots."""
    at = (np.arange(samples) + 0.5) * knots / samples
    below, part = at.astype(int), at % 1
    part = part * part * (3 - 2 * part)
    weights = np.zeros((samples, knots), np.float32)
    weights[np.arange(samples), below] = 1 - part
    weights[np.arange(samples), (below + 1) % knots] += part
    return weights


def noise(rng: np.random.Generator, shape: tuple[int, int], *octaves: tuple[int, int, float]) -> Array:
    """Smooth noise that tiles, with a spread near 1. Each octave is (knots down, knots across, weight)."""
    total = np.zeros(shape, np.float32)
    scale = 1.35 / np.sqrt(sum(weight**2 for _, _, weight in octaves))
    for down, across, weight in octaves:
        knots = rng.standard_normal((down, across), np.float32) * np.float32(weight * scale)
        total += np.linalg.multi_dot([_blend_weights(shape[0], down), knots, _blend_weights(shape[1], across).T])
    return total


def _rgb(colour: Colour) -> Array:
    return np.array(colour, np.float32)[:, None, None]


def _mix(image: Array, colour: Array, cover: Array) -> None:
    image += (colour - image) * cover


def _above(field: Array, share: float, where: Array | slice = slice(None), softness: float = 0.15) -> Array:
    """A soft mask of the highest `share` of a field, counted over the columns in `where`."""
    level = np.float32(np.quantile(field[::2, where], 1 - share))
    return ((field - level) / softness + 0.5).clip(0, 1)


def dash_repeat(stripe: Stripe) -> float:
    """The distance from one dash to the next, adjusted so that a whole number of dashes fills the strip."""
    return PERIOD_M / max(round(PERIOD_M / (stripe.dash_m + stripe.gap_m)), 1)


class _Strip:
    """One period of a road's texture. The row gives the distance along the road, and the column the offset across."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.shape = (size, size)
        steps = (np.arange(size, dtype=np.float32) + 0.5) / size
        self.along = steps[:, None] * PERIOD_M
        self.across = (2 * steps - 1) * HALF_WIDTH_M
        self.texel_m = 2 * HALF_WIDTH_M / size
        # The outer columns are plain, because they are stretched over all the ground beyond.
        self.fade = ((HALF_WIDTH_M - 0.5 - np.abs(self.across)) / 4).clip(0, 1)

    def edge(self, at_m: float, ragged_m: float) -> Array:
        wander = noise(self.rng, (self.shape[0], 1), (14, 1, 0.6), (60, 1, 0.7), (220, 1, 0.5))
        return at_m + ragged_m * 0.7 * wander

    def between(self, left_m: float, right_m: float, ragged_m: float) -> tuple[slice, Array]:
        """The columns that a ragged band touches, and how much of each texel it covers."""
        left, right = self.edge(left_m, ragged_m), self.edge(right_m, ragged_m)
        soft = self.texel_m + 0.6 * ragged_m
        start, stop = np.searchsorted(self.across, [left.min() - soft, right.max() + soft])
        across = self.across[start:stop]
        cover = ((across - left) / soft + 0.5).clip(0, 1) - ((across - right) / soft + 0.5).clip(0, 1)
        return slice(start, stop), cover.clip(0, 1)

    def material(self, material: Material, columns: slice, fade: Array | float = 1.0) -> Array:
        patches = noise(self.rng, self.shape, (22, 8, 1.0), (70, 24, 0.7))[:, columns] * fade
        grain = noise(self.rng, self.shape, (110, 50, 0.6), (280, 150, 0.8))[:, columns] * fade
        colour = _rgb(material.colour)
        mixed = colour + (_rgb(material.patches) - colour) * (0.35 + 0.4 * patches).clip(0, 1)
        return mixed * (1 + 0.6 * material.roughness * grain)

    def dashes(self, stripe: Stripe) -> Array:
        repeat = dash_repeat(stripe)
        from_middle = np.abs(self.along % repeat - repeat / 2)
        return ((stripe.dash_m / 2 - from_middle) / (PERIOD_M / self.shape[0]) + 0.5).clip(0, 1)


def _generator(road: Road, seed: tuple[int, ...]) -> np.random.Generator:
    return np.random.default_rng([*seed, zlib.crc32(road.name.encode(errors="replace"))])


def _packed(*layers: Array) -> Array:
    return np.stack([(layer + 0.5).clip(0, 255).astype(np.uint8) for layer in layers], axis=2)


def paint_road(road: Road, seed: tuple[int, ...], size: int, worn: bool) -> Array:
    """The road from above, as uint8 (size, size, 4).

    The channels are red, green, blue, and how much of each texel is the road's surface.
    """
    rng, wear = _generator(road, seed).spawn(2)
    strip = _Strip(size, rng)
    image = strip.material(road.ground, slice(None), strip.fade)
    surface, on_road = strip.between(road.left_m, road.right_m, road.ragged_m)
    _mix(image[:, :, surface], strip.material(road.surface, surface), on_road)

    for stripe in road.stripes:
        half = stripe.width_m / 2
        columns, cover = strip.between(stripe.at_m - half, stripe.at_m + half, stripe.ragged_m)
        cover *= stripe.opacity * (strip.dashes(stripe) if stripe.dash_m else 1)
        if worn and stripe.paint:
            cover *= 1 - _above(noise(wear, (size, 1), (20, 1, 1.0), (120, 1, 0.6)), WORN_SHARE)
        _mix(image[:, :, columns], _rgb(stripe.colour), cover)
    paved = np.zeros(strip.shape, np.float32)
    paved[:, surface] = on_road * 255
    return _packed(*image, paved)


def paint_overlay(road: Road, seed: tuple[int, ...], size: int) -> Array:
    """The shade and repairs that may lie on a road, as uint8 (size, size, 4).

    The channels are the shade, how much a repair covers the texel, that cover times the repair's brightness, and 0.
    """
    strip = _Strip(size, rng := _generator(road, seed).spawn(3)[2])
    left_m, right_m = road.left_m - DRIFT_M, road.right_m + DRIFT_M
    cover, level = np.zeros((2, *strip.shape), np.float32)
    for _ in range(round(REPAIRS * (right_m - left_m) / (road.right_m - road.left_m))):
        along, across = rng.uniform(0, PERIOD_M), rng.uniform(left_m, right_m)
        rows, columns = np.abs(strip.along[:, 0] - along), np.abs(strip.across - across)
        patch = np.ix_(rows < rng.uniform(0.8, 3.5), columns < rng.uniform(0.35, 1.1))
        cover[patch] += 0.85 * (1 - cover[patch])
        level[patch] += 0.85 * (rng.choice([0.65, 0.75, BRIGHTEST_REPAIR]) / BRIGHTEST_REPAIR - level[patch])
    near = slice(*np.searchsorted(strip.across, [left_m, right_m]))
    trees = _above(noise(rng, strip.shape, (34, 7, 1.0), (130, 30, 0.4)), SHADED_SHARE * 0.7, near)
    bands = _above(noise(rng, strip.shape, (70, 2, 1.0)), SHADED_SHARE * 0.36, near)
    return _packed(*(255 * layer for layer in (np.maximum(trees, bands) * strip.fade, cover, level, cover * 0)))


def paint_sky(seed: tuple[int, ...], rows: int, columns: int) -> Array:
    """A full-circle panorama of the sky from SKY_BOTTOM up to SKY_TOP, as uint8 (rows, columns, 4)."""
    rng = np.random.default_rng([*seed, 1])
    row_height = (SKY_TOP - SKY_BOTTOM) / rows
    rise = SKY_BOTTOM + (np.arange(rows, dtype=np.float32)[:, None] + 0.5) * row_height
    image = np.zeros((3, rows, columns), np.float32) + _rgb(HAZE)
    _mix(image, _rgb((74, 134, 212)), (rise / 0.42).clip(0, 1) ** 0.7)
    clouds = noise(rng, (rows, columns), (9, 18, 1.0), (22, 50, 0.55), (50, 130, 0.25))
    _mix(image, _rgb((246, 247, 250)), ((clouds - 0.5) / 1.3).clip(0, 0.9) * (rise / 0.1).clip(0, 1))
    for height, colour in ((0.04, (160, 181, 204)), (0.018, (136, 162, 172))):
        ridge = height * (1 + 0.4 * noise(rng, (1, columns), (1, 14, 1.0), (1, 45, 0.4), (1, 150, 0.12)))
        _mix(image, _rgb(colour), ((ridge - rise) / row_height + 0.5).clip(0, 1))
    _mix(image, _rgb(HAZE), (1 - rise / 0.02).clip(0, 1))
    return np.stack([*image, image[0]], axis=2).astype(np.uint8)
