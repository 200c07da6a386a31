"""Pinhole geometry between pixels and flat ground.

A point on the ground is a complex number in the car's frame: metres ahead + 1j × metres to the right.
"""

import math
from dataclasses import dataclass

import numpy as np

from sim.arrays import Array
from sim.errors import check_range

RATE_HZ = 15
ROWS, COLUMNS = 30, 32
PIXELS, FRAME_SHAPE = ROWS * COLUMNS, (ROWS, COLUMNS, 3)
HORIZON_M = 5000.0  # a ray that misses the ground is taken to meet it this far away


@dataclass(frozen=True)
class Camera:
    """A camera above the car's centre. The defaults are the one that pilots drive by."""

    rows: int = ROWS
    columns: int = COLUMNS
    height_m: float = 2.0
    pitch: float = 0.30  # radians below the horizon
    horizontal_fov: float = 1.15
    vertical_fov: float = 0.70

    def __post_init__(self) -> None:
        check_range("camera rows", self.rows, 2, 4096, whole=True)
        check_range("camera columns", self.columns, 2, 4096, whole=True)
        check_range("camera height_m", self.height_m, 0.01, 100)
        check_range("camera pitch", self.pitch, 0, 1.2)
        check_range("camera horizontal_fov", self.horizontal_fov, 0.1, 2.8)
        check_range("camera vertical_fov", self.vertical_fov, 0.1, 2.8)

    @property
    def focal(self) -> tuple[float, float]:
        """Focal length in rows and in columns: the pixels need not be square."""
        return (self.rows / 2 / math.tan(self.vertical_fov / 2), self.columns / 2 / math.tan(self.horizontal_fov / 2))

    def pixels(self) -> tuple[Array, Array]:
        """The row and the column of every pixel's centre, each (rows × columns,)."""
        row, column = np.indices((self.rows, self.columns), dtype=float)
        return row.ravel(), column.ravel()

    def rays(self, row: Array, column: Array) -> tuple[Array, Array]:
        """Each ray's level part (complex) and how far it drops over that run."""
        below = (row - (self.rows - 1) / 2) / self.focal[0]
        right = (column - (self.columns - 1) / 2) / self.focal[1]
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        return cos - below * sin + 1j * right, sin + below * cos

    def to_ground(self, row: Array, column: Array) -> Array:
        level, drop = self.rays(row, column)
        return np.asarray(level * self.height_m / np.maximum(drop, self.height_m / HORIZON_M))

    def to_pixel(self, point: Array, above_m: Array | float = 0.0) -> tuple[Array, Array]:
        """The (row, column) that shows `point`, or what is `above_m` over it."""
        drop = self.height_m - above_m
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        depth = np.maximum(point.real * cos + drop * sin, 0.05)
        row = (drop * cos - point.real * sin) / depth * self.focal[0] + (self.rows - 1) / 2
        return row, point.imag / depth * self.focal[1] + (self.columns - 1) / 2
