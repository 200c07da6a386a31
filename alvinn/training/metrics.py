"""Summaries of steering errors."""

import numpy as np

from sim.arrays import Array


def worst_apart(errors: Array, count: int) -> list[int]:
    """Return the indices of the largest errors, skipping their neighbours, which show nearly the same picture."""
    size = np.abs(errors)
    reach = len(errors) // 50  # the neighbours to skip on each side
    places = []
    for _ in range(min(count, len(errors))):
        places.append(place := int(size.argmax()))
        size[max(place - reach, 0) : place + reach + 1] = -1
    return places


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
