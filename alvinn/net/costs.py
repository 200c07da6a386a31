"""Activations and costs, each beside its derivative.

A cost takes the output layer's sums z, its activations a and the targets y, all (examples, outputs).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(z, -30)))  # below −30 the result is under 1e-13, and exp may overflow


class Activation(NamedTuple):
    value: Callable[[Array], Array]  # a, from z
    slope: Callable[[Array], Array]  # da/dz, from a


SIGMOID = Activation(sigmoid, lambda a: a * (1 - a))
LINEAR = Activation(lambda z: z, np.ones_like)


class Cost(NamedTuple):
    value: Callable[[Array, Array, Array], Array]  # the cost of each output, from z, a, y
    error: Callable[[Array, Array, Activation], Array]  # δ = d(cost)/dz, from a, y and the outputs' g

    def weighted(self, importance: Array) -> "Cost":
        """Multiply each output's cost by its `importance`. The Stanford course does not do this."""
        return Cost(lambda z, a, y: importance * self.value(z, a, y), lambda a, y, g: importance * self.error(a, y, g))


def _cross_entropy(z: Array, a: Array, y: Array) -> Array:
    """−y log a − (1 − y) log(1 − a), rearranged so that a saturated unit stays finite."""
    return np.maximum(z, 0) - y * z - np.log(np.maximum(a, 1 - a))


COSTS = {
    # The sigmoid's slope cancels against this cost's derivative, which leaves a − y.
    "cross-entropy": Cost(_cross_entropy, lambda a, y, g: a - y),
    # As in Hull's note there is no factor ½ in the cost, so the 2 stays in the error.
    "mse": Cost(lambda z, a, y: (a - y) ** 2, lambda a, y, g: 2 * (a - y) * g.slope(a)),
}


def activation_named(name: str) -> Activation:
    if name not in ("sigmoid", "linear"):
        raise ValueError(f"unknown activation {name!r}; choose from sigmoid, linear")
    return SIGMOID if name == "sigmoid" else LINEAR


def cost_for(loss: str | Cost, output: str) -> Cost:
    if isinstance(loss, Cost):
        return loss
    if loss not in COSTS:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(COSTS)}")
    if loss == "cross-entropy" and output != "sigmoid":
        raise ValueError("cross-entropy needs sigmoid outputs; use loss='mse'")
    return COSTS[loss]
