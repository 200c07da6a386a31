"""The array type used in annotations. Docstrings give each array's shape and unit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def dot(a: Array, b: Array) -> Array:
    """Dot products along the last axis. NumPy 1 has no `vecdot`."""
    return np.asarray((a[..., None, :] @ b[..., None])[..., 0, 0])


def spread(rows: Array, most: int) -> Array:
    """At most so many of them, evenly spaced."""
    return np.asarray(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)])


def in_time_for(squares: Array, lost: Array) -> Array:
    """Squared speeds along a path, lowered to brake in time for those to come. Each step can shed its `lost`."""
    shed = np.cumsum(lost) - lost
    return np.asarray(np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed)
