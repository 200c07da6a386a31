"""A feed-forward network and backpropagation, in the notation of the Stanford machine-learning course.

    forward     z(l+1) = Θ(l) [1; a(l)]        a(l+1) = g(z(l+1))
    error       δ(L) = ∂J/∂z(L)                which is a(L) − y for the cross-entropy
    backward    δ(l) = (Θ(l)ᵀ δ(l+1)) ⊙ g′(z(l))
    gradient    ∂J/∂Θ(l) = 1/m Σ δ(l+1) [1; a(l)]ᵀ + λ/m Θ(l)

Θ(l) is outputs × (1 + inputs). Its column 0 holds the biases, which pass no error back and are not penalised. The
course takes one example at a time, as a column. Here all m are the rows of one array, so each product is transposed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from alvinn.net.costs import SIGMOID, Activation, Array, Cost, activation_named, cost_for
from alvinn.net.layout import as_rows, check_layers, count_weights, not_bias, roll, unroll

INITIAL_RANGE = 0.12  # as in the course


def with_bias(a: Array) -> Array:
    """[1; a], for each row."""
    return np.hstack([np.ones((len(a), 1), a.dtype), a])


@dataclass(frozen=True, eq=False)
class Network:
    sizes: tuple[int, ...]  # units in each layer, inputs first
    vector: Array  # every weight, unrolled; optimisers change it in place
    output: str = "sigmoid"  # or "linear"; hidden units are always sigmoid

    def __post_init__(self) -> None:
        check_layers(self.sizes, self.vector)
        activation_named(self.output)

    @property
    def weights(self) -> list[Array]:
        """Θ(1), Θ(2), …"""
        return roll(self.sizes, self.vector)

    @property
    def activations(self) -> list[Activation]:
        """The g of each layer after the inputs."""
        return [SIGMOID] * (len(self.sizes) - 2) + [activation_named(self.output)]

    def forward(self, x: ArrayLike) -> tuple[list[Array], Array]:
        """Every layer's activations a, inputs first, and the last layer's sums z."""
        a = [as_rows("inputs", x, self.sizes[0], self.vector)]
        for theta, g in zip(self.weights, self.activations, strict=True):
            z = theta[:, 0] + a[-1] @ theta[:, 1:].T
            a.append(g.value(z))
        return a, z

    def backward(self, a: Sequence[Array], output_error: Array) -> list[Array]:
        """The error δ of every layer after the inputs."""
        delta = [output_error]
        for hidden in reversed(range(1, len(a) - 1)):
            theta = self.weights[hidden]  # from this layer to the next
            delta.insert(0, (delta[0] @ theta[:, 1:]) * SIGMOID.slope(a[hidden]))
        return delta

    def cost_and_gradient(
        self, x: ArrayLike, y: ArrayLike, l2: float = 0.0, loss: str | Cost = "cross-entropy"
    ) -> tuple[float, Array]:
        """The cost J and its unrolled gradient, with λ = `l2`. Nothing is changed."""
        cost = cost_for(loss, self.output)
        a, z = self.forward(x)
        m = len(z)
        y = as_rows("targets", y, self.sizes[-1], self.vector, m)

        delta = self.backward(a, cost.error(a[-1], y, self.activations[-1]))
        # δᵀ [1; a] / m, worked out as its transpose, which NumPy then unrolls without reordering.
        slopes = [(with_bias(a_in).T @ (delta_out / m)).T for a_in, delta_out in zip(a[:-1], delta, strict=True)]

        penalised = self.vector * not_bias(self.sizes)
        j = cost.value(z, a[-1], y).sum() / m + l2 / (2 * m) * (penalised @ penalised)
        return float(j), unroll(slopes) + l2 / m * penalised

    def predict(self, x: ArrayLike) -> Array:
        return self.forward(x)[0][-1]

    def estimate_derivatives(self, x: ArrayLike) -> Array:
        """∂estimate/∂θ for each example, (examples, weights): the form in John Hull's "Note on Backpropagation"."""
        if self.sizes[-1] != 1:
            raise ValueError(f"Hull's derivatives are for one output; this network has {self.sizes[-1]}")
        a, _ = self.forward(x)
        delta = self.backward(a, self.activations[-1].slope(a[-1]))
        products = (with_bias(a_in)[:, :, None] * out[:, None, :] for a_in, out in zip(a, delta, strict=False))
        return np.hstack([layer.reshape(len(layer), -1) for layer in products])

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
