"""Activations and costs, each beside its derivative.

A cost takes the output layer's sums z, its activations a and the targets y, all (examples, outputs).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sigmoid(z: Array) -> Array:
    """1 / (1 + exp(−z)), written with tanh so that it cannot overflow."""
    a: Array = np.tanh(0.5 * z)
    a *= 0.5
    a += 0.5
    return a


class Activation(NamedTuple):
    value: Callable[[Array], Array]  # a, from z
    slope: Callable[[Array], Array]  # da/dz, from a


ACTIVATIONS = {"sigmoid": Activation(sigmoid, lambda a: a * (1 - a)), "linear": Activation(lambda z: z, np.ones_like)}


class Cost(NamedTuple):
    value: Callable[[Array, Array, Array], Array]  # from z, a, y
    error: Callable[[Array, Array, Activation], Array]  # δ = d(cost)/dz, from a, y


def _cross_entropy(z: Array, a: Array, y: Array) -> Array:
    """−y log a − (1 − y) log(1 − a), rearranged so that a saturated unit stays finite."""
    cost: Array = np.maximum(z, 0)
    cost -= y * z
    cost -= np.log(np.maximum(a, 1 - a))
    return cost


COSTS = {
    # The sigmoid's slope cancels against this cost's derivative, which leaves a − y.
    "cross-entropy": Cost(_cross_entropy, lambda a, y, output: a - y),
    # As in Hull's note there is no factor ½ in the cost, so the 2 stays in the error.
    "mse": Cost(lambda z, a, y: (a - y) ** 2, lambda a, y, output: 2 * (a - y) * output.slope(a)),
}
