"""A feed-forward network and backpropagation, in the notation of the Stanford machine-learning course.

Rows are examples. Θ(l) is outputs × (1 + inputs), with the bias in column 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from alvinn.net.costs import ACTIVATIONS, COSTS, Array

INITIAL_RANGE = 0.12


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


@dataclass(frozen=True, eq=False)
class Network:
    sizes: tuple[int, ...]  # units in each layer, inputs first
    vector: Array  # every weight, unrolled; optimisers change it in place
    output: str = "sigmoid"  # or "linear"; hidden units are always sigmoid

    def __post_init__(self) -> None:
        if len(self.sizes) < 2 or min(self.sizes) < 1:
            raise ValueError(f"a network needs two or more layers that have units, not {self.sizes}")
        if self.vector.shape != (count_weights(self.sizes),):
            raise ValueError(
                f"layers {self.sizes} need a vector of {count_weights(self.sizes)} weights, "
                f"not shape {self.vector.shape}"
            )
        if self.output not in ACTIVATIONS:
            raise ValueError(f"unknown activation {self.output!r}; choose from {', '.join(ACTIVATIONS)}")

    @classmethod
    def from_vector(cls, sizes: Sequence[int], vector: ArrayLike, output: str = "sigmoid") -> Self:
        return cls(tuple(sizes), np.array(vector, dtype=float), output)

    @classmethod
    def random(
        cls,
        sizes: Sequence[int],
        rng: np.random.Generator,
        initial_range: float = INITIAL_RANGE,
        output: str = "sigmoid",
        dtype: DTypeLike = np.float64,
    ) -> Self:
        """Weights uniform in ±initial_range. From all zeros the hidden units would stay identical."""
        vector = rng.uniform(-initial_range, initial_range, count_weights(sizes))
        return cls(tuple(sizes), vector.astype(dtype), output)

    @property
    def weights(self) -> list[Array]:
        return roll(self.sizes, self.vector)

    @property
    def activations(self) -> list[str]:
        return ["sigmoid"] * (len(self.sizes) - 2) + [self.output]

    def forward(self, x: ArrayLike) -> tuple[list[Array], Array]:
        """Every layer's activations a(l), inputs first, and the output layer's sums z."""
        layers = [np.asarray(x, dtype=self.vector.dtype)]
        if layers[0].shape[1:] != self.sizes[:1]:
            raise ValueError(f"inputs must have shape (examples, {self.sizes[0]}), not {layers[0].shape}")
        for theta, name in zip(self.weights, self.activations, strict=True):
            z = layers[-1] @ theta[:, 1:].T
            z += theta[:, 0]
            layers.append(ACTIVATIONS[name].value(z))
        return layers, z

    def predict(self, x: ArrayLike) -> Array:
        return self.forward(x)[0][-1]

    def backward(self, layers: Sequence[Array], output_error: Array) -> list[Array]:
        """The error δ(l) of every layer after the inputs: δ(l) = (Θ(l)ᵀ δ(l+1)) ⊙ a(l) ⊙ (1 − a(l))."""
        errors = [output_error]
        for theta, a in zip(self.weights[:0:-1], layers[-2:0:-1], strict=True):
            errors.insert(0, (errors[0] @ theta[:, 1:]) * a * (1 - a))
        return errors

    def cost_and_gradient(
        self, x: ArrayLike, y: ArrayLike, l2: float = 0.0, loss: str = "cross-entropy", importance: Array | float = 1.0
    ) -> tuple[float, Array]:
        """The cost J and its unrolled gradient. Nothing is changed.

        J sums over outputs, averages over the m examples, and adds λ/(2m) times the squared weights,
        biases left out. `importance` is not in the course: it scales each output's share of the cost.
        """
        if loss not in COSTS:
            raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(COSTS)}")
        if loss == "cross-entropy" and self.output != "sigmoid":
            raise ValueError("cross-entropy needs sigmoid outputs; use loss='mse'")
        layers, z = self.forward(x)
        y = np.asarray(y, dtype=z.dtype)
        if y.shape != z.shape:
            raise ValueError(f"targets must have shape {z.shape}, one row an example, not {y.shape}")
        m = len(y)

        cost = float((COSTS[loss].value(z, layers[-1], y) * importance).sum()) / m
        output_error = COSTS[loss].error(layers[-1], y, ACTIVATIONS[self.output])
        errors = self.backward(layers, output_error * (importance / m))

        gradient = np.empty_like(self.vector)
        slopes = roll(self.sizes, gradient)
        for slope, theta, a, delta in zip(slopes, self.weights, layers[:-1], errors, strict=True):
            slope[:, 0] = delta.sum(axis=0)
            np.matmul(a.T, delta, out=slope[:, 1:].T)  # Σ δ(l+1) a(l)ᵀ over the examples
            if l2:
                slope[:, 1:] += l2 / m * theta[:, 1:]
                cost += l2 / (2 * m) * float(np.square(theta[:, 1:]).sum())
        return cost, gradient

    def estimate_derivatives(self, x: ArrayLike) -> Array:
        """∂estimate/∂θ for each observation, (examples, weights), as in Hull's "Note on Backpropagation".

        With them, the mean squared error's gradient is −(2/n) Σ (target − estimate) ∂estimate/∂θ.
        """
        if self.sizes[-1] != 1:
            raise ValueError(f"Hull's derivatives are for one output; this network has {self.sizes[-1]}")
        layers, _ = self.forward(x)
        errors = self.backward(layers, ACTIVATIONS[self.output].slope(layers[-1]))
        blocks = [
            np.einsum("ni,no->nio", np.insert(a, 0, 1, axis=1), delta).reshape(len(a), -1)
            for a, delta in zip(layers[:-1], errors, strict=True)
        ]
        return np.hstack(blocks)
