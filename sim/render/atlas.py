"""Road textures, blurred beforehand to the size of each pixel's footprint on the ground.

A pixel far ahead covers metres of road. Sampling one point of it would make lane lines flicker.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter

from sim.arrays import Array
from sim.camera import Camera
from sim.compiled import compiled
from sim.render.paint import HALF_WIDTH_M, PERIOD_M, paint_overlay, paint_road
from sim.road import Road

PLAIN, WORN_PAINT, OVERLAY = range(3)  # a road's layers
_SKEW = 0.06  # radians between car and road that the blur allows for
_FEWEST_TEXELS = 8


def _levels(footprint: Array, size: int) -> Array:
    """−1 is the texture as painted. Level k has texels 2**k times as large, blurred over three."""
    level = np.rint(np.log2(np.maximum(footprint, 1) / 3))
    return np.asarray(np.where(footprint < 1.8, -1, level.clip(0, np.log2(size / _FEWEST_TEXELS))).astype(int))


@lru_cache(maxsize=16)
def _blurred(road: Road, seed: tuple[int, ...], size: int, layer: int, levels: tuple[tuple[int, int], ...]) -> Array:
    painted = paint_overlay(road, seed, size) if layer == OVERLAY else paint_road(road, seed, size, layer == WORN_PAINT)
    # CMYK is only a way to have Pillow treat four channels alike.
    picture = Image.frombytes("CMYK", (size, size), painted.tobytes())
    copies = (
        picture.reduce((2 ** max(across, 0), 2 ** max(along, 0))).filter(
            ImageFilter.BoxBlur((int(across >= 0), int(along >= 0)))
        )
        for along, across in levels
    )
    return np.frombuffer(b"".join(copy.tobytes() for copy in copies), np.uint32)


class Atlas:
    """Every texture at every level that one camera needs, in one array of packed texels."""

    def __init__(
        self, textures: Sequence[tuple[Road, int]], seed: tuple[int, ...], size: int, camera: Camera, pixels: slice
    ) -> None:
        row, column = (values[pixels] for values in camera.pixels())
        down = camera.to_ground(row - 0.5, column) - camera.to_ground(row + 0.5, column)
        sideways = camera.to_ground(row, column + 0.5) - camera.to_ground(row, column - 0.5)
        self.footprint_m = np.sqrt(sideways.imag**2 + down.imag**2 + (_SKEW * down.real) ** 2)
        along = _levels(down.real / (PERIOD_M / size), size)
        across = _levels(self.footprint_m / (2 * HALF_WIDTH_M / size), size)
        codes, level = np.unique((along + 1) * 64 + across + 1, return_inverse=True)
        levels = np.column_stack(np.divmod(codes, 64)) - 1

        wanted = tuple(map(tuple, levels.tolist()))
        self.texels = np.concatenate([_blurred(road, seed, size, layer, wanted) for road, layer in textures])
        self.texture_size = len(self.texels) // len(textures)
        rows, columns = (size >> np.maximum(levels, 0)).T
        starts = np.cumsum(rows * columns) - rows * columns
        self._scale = np.array([rows / PERIOD_M, columns / (2 * HALF_WIDTH_M)], np.float32).take(level, axis=1)
        self._layout = np.array([starts, rows, columns], np.int32).take(level, axis=1)

    def look_up(self, world: Array, sample: Array, reading: Array, texture_start: Array, wanted: Array) -> Array:
        """Packed texels at (cars, pixels) world positions near those samples, for the `wanted` cars alone."""
        found = np.empty(world.shape, np.uint32)
        _look_up(found, world, sample, reading, texture_start, wanted, self.texels, self._scale, self._layout)
        return found


@compiled
def _look_up(
    found: Array,
    world: Array,
    sample: Array,
    reading: Array,
    texture_start: Array,
    wanted: Array,
    texels: Array,
    scale: Array,
    layout: Array,
) -> None:
    per_m_along, per_m_across, start, rows, columns = scale[0], scale[1], layout[0], layout[1], layout[2]
    along, across = np.empty(len(start), np.float32), np.empty(len(start), np.float32)
    for car in range(len(world)):
        if not wanted[car]:
            continue
        points, samples, places = world[car], sample[car], found[car]
        for pixel in range(len(points)):
            point, near = points[pixel], np.uint32(samples[pixel])  # an unsigned index needs no test for below 0
            along[pixel] = (point * reading[near, 0] + reading[near, 2]).real
            across[pixel] = (point * reading[near, 1] + reading[near, 2]).imag
            places[pixel] = texture_start[near]
        for pixel in range(len(points)):  # apart, these sums are done eight at a time,
            row = np.int32(along[pixel] * per_m_along[pixel]) & (rows[pixel] - 1)  # the strip's ends meet
            column = min(max(np.int32(across[pixel] * per_m_across[pixel]), 0), columns[pixel] - 1)
            places[pixel] += start[pixel] + row * columns[pixel] + column
        for pixel in range(len(points)):  # and many of these slow reads are under way at once
            places[pixel] = texels[places[pixel]]
