"""The gradient check: compares backpropagation's gradient with central differences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from alvinn.net.costs import Array
from alvinn.net.optimisers import Objective

EPSILON = 1e-4


@dataclass(frozen=True)
class GradientCheck:
    indices: Array  # which weights were checked
    analytic: Array
    numeric: Array

    @property
    def difference(self) -> float:
        """‖numeric − analytic‖ / ‖numeric + analytic‖: about 1e-10 when right, above 1e-4 when wrong."""
        gap = float(np.linalg.norm(self.numeric - self.analytic))
        size = float(np.linalg.norm(self.numeric + self.analytic))
        return gap / size if size else (np.inf if gap else 0.0)


def check_gradient(objective: Objective, vector: ArrayLike, indices: Array | None = None) -> GradientCheck:
    """Check any function from weights to (cost, gradient), at `vector`, in float64."""
    at = np.array(vector, dtype=float)
    analytic = np.asarray(objective(at.copy())[1], dtype=float)
    if analytic.shape != at.shape:
        raise ValueError(f"the gradient must have the weights' shape {at.shape}, not {analytic.shape}")
    indices = np.arange(len(at)) if indices is None else indices

    def slope(index: int) -> float:
        nudge = np.zeros_like(at)
        nudge[index] = EPSILON
        return (objective(at + nudge)[0] - objective(at - nudge)[0]) / (2 * EPSILON)

    return GradientCheck(indices, analytic[indices], np.array([slope(index) for index in indices.tolist()]))
