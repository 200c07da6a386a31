"""The array type used in annotations, and a few array functions. Docstrings give each array's shape and unit."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@cache
def _ones(count: int) -> Array:
    return np.ones(count, np.float32)


def dot(a: Array, b: Array) -> Array:
    """Dot products along the last axis."""
    return (a * b) @ _ones(b.shape[-1])  # quicker than `sum` on short rows


def evenly_spaced(rows: Array, most: int) -> Array:
    """Pick up to `most` evenly spaced rows."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def in_time_for(squares: Array, lost: Array) -> Array:
    """Lower the squared speeds along a path, so that a car can brake in time for the slower places ahead.

    `lost` is the most by which braking can lower the squared speed in each step.
    """
    shed = np.cumsum(lost) - lost
    return np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed
