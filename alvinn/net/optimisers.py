"""Optimisers, which move the weights downhill on the cost. Each works on the unrolled weight vector."""

from collections.abc import Callable

import numpy as np

from alvinn.net.costs import Array

Objective = Callable[[Array], tuple[float, Array]]  # weights → cost, gradient


class Momentum:
    """Gradient descent with momentum, which is what ALVINN used."""

    def __init__(self, vector: Array, momentum: float = 0.9) -> None:
        self.vector, self.momentum = vector, momentum
        self.velocity = np.zeros_like(vector)

    def step(self, gradient: Array, rate: float) -> None:
        self.velocity *= self.momentum
        self.velocity -= rate * gradient
        self.vector += self.velocity


class Adam:
    """Kingma and Ba's Adam: each weight's step is its mean gradient over its root mean square."""

    BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

    def __init__(self, vector: Array) -> None:
        self.vector, self.steps = vector, 0
        # These are decaying sums, where the paper has means. The factors (1 − β) move into two scalars in `step`,
        # which saves passes over the weights.
        self.sum, self.sum_of_squares, self.scratch = np.zeros((3, len(vector)), vector.dtype)

    def step(self, gradient: Array, rate: float) -> None:
        self.steps += 1
        self.sum *= self.BETA1
        self.sum += gradient
        self.sum_of_squares *= self.BETA2
        self.sum_of_squares += np.square(gradient, out=self.scratch)
        to_mean = (1 - self.BETA1) / (1 - self.BETA1**self.steps)
        to_rms = ((1 - self.BETA2) / (1 - self.BETA2**self.steps)) ** 0.5
        step = np.sqrt(self.sum_of_squares, out=self.scratch)
        step += self.EPSILON / to_rms
        np.divide(self.sum, step, out=step)
        step *= rate * to_mean / to_rms
        self.vector -= step


def lbfgs(
    objective: Objective, start: Array, iterations: int, on_step: Callable[[float], None] = lambda cost: None
) -> Array:
    """The weights that SciPy's L-BFGS reaches from `start`. `objective` must use the same examples every time."""
    from scipy.optimize import OptimizeResult, minimize

    def in_float64(vector: Array) -> tuple[float, Array]:
        cost, gradient = objective(vector.astype(start.dtype))
        return cost, gradient.astype(float)

    def report(intermediate_result: OptimizeResult) -> None:
        on_step(float(intermediate_result.fun))

    options = {"maxiter": iterations}
    result = minimize(  # type: ignore[call-overload]
        in_float64, start.astype(float), jac=True, method="L-BFGS-B", callback=report, options=options
    )
    return np.asarray(result.x, dtype=start.dtype)
