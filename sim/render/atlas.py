"""Road textures, blurred beforehand to the size of each pixel's footprint on the ground.

A pixel far ahead covers metres of road. Sampling only one point of that area would make lane lines flicker.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter

from sim.arrays import Array
from sim.camera import Camera
from sim.render.paint import HALF_WIDTH_M, PERIOD_M, paint_overlay, paint_road
from sim.road import Road

PLAIN, WORN_PAINT, OVERLAY = range(3)  # a road's layers
_SKEW = 0.06  # the blur allows for this angle between the car and the road, in radians
_FEWEST_TEXELS = 8


def _levels(footprint: Array, size: int) -> Array:
    """The blur level for each footprint, which is given in texels (the pixels of a texture).

    Level −1 is the texture as painted. Level k has texels 2**k times as large, and is blurred over three of them.
    """
    level = np.rint(np.log2(np.maximum(footprint, 1) / 3))
    return np.where(footprint < 1.8, -1, level.clip(0, np.log2(size / _FEWEST_TEXELS))).astype(int)


@lru_cache(maxsize=16)
def _blurred(road: Road, seed: tuple[int, ...], size: int, layer: int, levels: tuple[tuple[int, int], ...]) -> Array:
    """One layer of a road's texture at each (along, across) pair of blur levels, as one array of packed texels."""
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
    """Every texture at every blur level that one camera needs, in one array. A texel is four bytes in a uint32."""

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
        self._scale = np.column_stack([rows / PERIOD_M, columns / (2 * HALF_WIDTH_M)])[level].astype("f4").ravel()
        self._last_row = (rows - 1)[level].astype(np.int32)
        self._columns = columns[level].astype(np.int32)
        self._last_column = self._columns - 1
        self._start = starts[level].astype(np.int32)

    def look_up(self, road: Array, texture_start: Array) -> Array:
        """The texels at road positions, given as complex64 (cars, pixels). Across starts at the texture's left edge."""
        cell = (road.view(np.float32) * self._scale).astype(np.int32)
        index = cell[:, 0::2] & self._last_row
        index *= self._columns
        index += np.minimum(np.maximum(cell[:, 1::2], 0), self._last_column)
        index += self._start
        index += texture_start
        return self.texels.take(index)


def unpack(texels: Array, channels: int) -> Array:
    """Convert packed texels of shape (cars, pixels) to float32 (cars, channels, pixels)."""
    planes = np.empty((len(texels), channels, texels.shape[1]), np.float32)
    planes[:] = texels.view(np.uint8).reshape(*texels.shape, 4).transpose(0, 2, 1)[:, :channels]
    return planes
