"""Summing up steering errors."""

import numpy as np

from sim.arrays import Array


def worst_apart(errors: Array, count: int) -> list[int]:
    """The places of the largest errors, but not their neighbours, which show nearly the same picture."""
    size, reach, places = np.abs(errors), len(errors) // 50, []
    for _ in range(min(count, len(errors))):
        places.append(place := int(size.argmax()))
        size[max(place - reach, 0) : place + reach + 1] = -1
    return places


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
