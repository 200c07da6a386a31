"""The array type used in annotations, and a few sums on arrays. Docstrings give each array's shape and unit."""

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
    """At most so many of them, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def in_time_for(squares: Array, lost: Array) -> Array:
    """Squared speeds along a path, lowered to brake in time for those to come. Each step can shed its `lost`."""
    shed = np.cumsum(lost) - lost
    return np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed
