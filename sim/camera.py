"""The geometry between pixels and flat ground.

A point on the ground is a complex number in the car's frame: metres ahead + 1j × metres to the right.
"""

import math
from dataclasses import dataclass

import numpy as np

from sim.arrays import Array
from sim.errors import check_range

RATE_HZ = 15
ROWS, COLUMNS = 30, 32
PIXELS = ROWS * COLUMNS
FRAME_SHAPE = (ROWS, COLUMNS, 3)
HORIZON_M = 5000.0  # a ray that misses the ground is taken to meet it this far away


@dataclass(frozen=True)
class Camera:
    """A camera on the car's centre line. The defaults are the van's."""

    rows: int = ROWS
    columns: int = COLUMNS
    height_m: float = 2.0
    pitch: float = 0.30  # radians below the horizon
    horizontal_fov: float = 1.15
    vertical_fov: float = 0.70
    fisheye: float = 0.0  # from 0 for a pinhole to 1 for an equidistant fisheye
    ahead_m: float = 0.0  # how far the camera is ahead of the point about which the car turns

    def __post_init__(self) -> None:
        check_range("camera rows", self.rows, 2, 4096, whole=True)
        check_range("camera columns", self.columns, 2, 4096, whole=True)
        check_range("camera height_m", self.height_m, 0.01, 100)
        check_range("camera pitch", self.pitch, -0.5, 1.2)
        check_range("camera fisheye", self.fisheye, 0, 1)
        check_range("camera ahead_m", self.ahead_m, -100, 100)
        check_range("camera horizontal_fov", self.horizontal_fov, 0.1, 2.8 + self.fisheye)
        check_range("camera vertical_fov", self.vertical_fov, 0.1, 2.8 + self.fisheye)

    @property
    def focal(self) -> tuple[float, float]:
        """The focal length in rows and in columns. The two differ if the pixels are not square."""
        down, across = (math.tan(self._flat * fov / 2) / self._flat for fov in (self.vertical_fov, self.horizontal_fov))
        return self.rows / 2 / down, self.columns / 2 / across

    @property
    def _flat(self) -> float:
        """The lens's constant k. A ray at an angle θ to the axis appears tan(kθ) / k focal lengths from the centre."""
        return max(1 - self.fisheye, 1e-3)

    def pixels(self) -> tuple[Array, Array]:
        """The row and the column of every pixel's centre, each (rows × columns,)."""
        row, column = np.indices((self.rows, self.columns), dtype=float)
        return row.ravel(), column.ravel()

    def rays(self, row: Array, column: Array) -> tuple[Array, Array]:
        """The direction of the ray through each pixel, in two parts.

        The first is the horizontal part, ahead + 1j × right. The second is how far the ray drops over that distance.
        """
        below = (row - (self.rows - 1) / 2) / self.focal[0]
        right = (column - (self.columns - 1) / 2) / self.focal[1]
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        forward: Array | float = 1.0
        if self.fisheye:
            radius = np.hypot(below, right) + 1e-9
            forward = radius / np.tan(np.arctan(self._flat * radius) / self._flat)
        return forward * cos - below * sin + 1j * right, forward * sin + below * cos

    def to_ground(self, row: Array, column: Array) -> Array:
        """The point on the ground that each pixel shows."""
        level, drop = self.rays(row, column)
        return level * self.height_m / np.maximum(drop, self.height_m / HORIZON_M) + self.ahead_m

    def to_pixel(self, point: Array, above_m: Array | float = 0.0) -> tuple[Array, Array]:
        """The (row, column) that shows the ground at `point`, or the place `above_m` metres above that point."""
        drop = self.height_m - above_m
        point = point - self.ahead_m
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        depth = point.real * cos + drop * sin
        below = drop * cos - point.real * sin
        if self.fisheye:
            aside = np.hypot(below, point.imag) + 1e-9
            depth = aside * self._flat / np.tan(np.minimum(self._flat * np.arctan2(aside, depth), 1.55))
        else:
            depth = np.maximum(depth, 0.025 * self.height_m)
        row = below / depth * self.focal[0] + (self.rows - 1) / 2
        return row, point.imag / depth * self.focal[1] + (self.columns - 1) / 2
