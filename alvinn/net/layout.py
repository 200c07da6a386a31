"""How a network's weights lie in one vector, and the checks that arrays have the shapes it needs."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from alvinn.net.costs import Array


def count_weights(sizes: Sequence[int]) -> int:
    return sum((1 + inputs) * outputs for inputs, outputs in pairwise(sizes))


def roll(sizes: Sequence[int], vector: Array) -> list[Array]:
    """The matrices Θ(l) as views of the unrolled vector: first layer first, column by column."""
    matrices, start = [], 0
    for inputs, outputs in pairwise(sizes):
        end = start + (1 + inputs) * outputs
        matrices.append(vector[start:end].reshape(1 + inputs, outputs).T)
        start = end
    return matrices


def unroll(matrices: Sequence[Array]) -> Array:
    return np.concatenate([matrix.ravel(order="F") for matrix in matrices])


@lru_cache(maxsize=16)
def not_bias(sizes: tuple[int, ...]) -> Array:
    """An unrolled mask, with 0 for each bias, and 1 for every other weight."""
    mask = np.ones(count_weights(sizes), np.float32)
    for theta in roll(sizes, mask):
        theta[:, 0] = 0
    return mask


def check_layers(sizes: Sequence[int], vector: Array) -> None:
    if len(sizes) < 2 or min(sizes) < 1:
        raise ValueError(f"a network needs two or more layers that have units, not {sizes}")
    if vector.shape != (count_weights(sizes),):
        raise ValueError(f"layers {sizes} need a vector of {count_weights(sizes)} weights, not shape {vector.shape}")


def as_rows(what: str, values: ArrayLike, width: int, like: Array, count: int | None = None) -> Array:
    """Convert `values` to the precision of `like`, and check that each example is a row of `width` numbers."""
    rows = np.asanyarray(values, like.dtype)
    if rows.shape[1:] != (width,) or count not in (None, len(rows)):
        raise ValueError(f"{what} must have shape ({count or 'examples'}, {width}), not {rows.shape}")
    return rows
