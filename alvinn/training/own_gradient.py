"""Training on a student's backpropagation: `function(sizes, theta, x, y, l2)`, as in examples/my_gradient.py."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from alvinn.net import Network
from alvinn.net.mistakes import diagnose
from alvinn.training.settings import Settings
from sim.arrays import Array
from sim.errors import InputError, failure_in


@dataclass(frozen=True)
class OwnGradient:
    function: Callable[..., Any]  # returns the unrolled gradient of the cross-entropy, or (cost, gradient)

    def __call__(self, network: Network, x: Array, y: Array, l2: float) -> Array:
        try:
            with np.errstate(all="ignore"):  # the textbook's sigmoid overflows, harmlessly
                answer = self.function(list(network.sizes), network.vector.copy(), x.copy(), y.copy(), l2)
        except Exception as error:
            cause = failure_in(error, Path(traceback.extract_tb(error.__traceback__)[:2][-1].filename).name)
            raise InputError(f"your gradient failed on {len(network.sizes)} layers, in {cause}") from error
        try:
            vector = np.asarray(answer[1] if isinstance(answer, tuple) else answer, network.vector.dtype)
        except (ValueError, TypeError, IndexError):
            vector = np.zeros(())
        if vector.shape != network.vector.shape:
            given = f"shape {vector.shape}" if vector.ndim else f"a {type(answer).__name__}"
            raise InputError(f"the gradient must be unrolled to shape {network.vector.shape}, not {given}")
        return vector

    def fault(self, hidden_layers: int) -> str:
        """Describe what is wrong with the gradient on a small network of this depth, or return "" if it is right."""
        return diagnose(self, [4, *range(5, 5 + hidden_layers), 3], np.random.default_rng(0))

    def weighted(self, network: Network, x: Array, y: Array, l2: float, importance: Array) -> Array:
        """Return the gradient of a cost in which each output is weighted by its `importance`.

        The student's function takes no such weights. But δ = a − y, so moving the targets scales each output's error.
        """
        a = network.predict(x)
        gradient = self(network, x, a - importance * (a - y), l2)
        if np.isfinite(a).all() and not np.isfinite(gradient).all():
            raise InputError(
                f"your gradient is not finite for the {'-'.join(map(str, network.sizes))} network, though it is for a "
                "small one; look for an overflow, a logarithm of 0, or a division by a (1 − a)"
            )
        return gradient


def checked_gradient(settings: Settings) -> OwnGradient | None:
    """Return the student's gradient, if `settings` has one. Refuse it if it disagrees with the numeric gradient."""
    own = OwnGradient(settings.gradient) if settings.gradient else None
    if own and (fault := _fault(own, len(settings.hidden_layers))):
        raise InputError(f"your gradient disagrees with the numeric one, so it cannot train. {fault}")
    return own


_fault = lru_cache(maxsize=8)(OwnGradient.fault)
