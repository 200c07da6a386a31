"""How a car follows its steering: after a dead time, and then with a first-order lag.

The simulator's cars, dead reckoning and the replay's virtual cars all use this one model.
"""

import math

import numpy as np

from sim.arrays import Array


def lagged(curvature: Array, wanted: Array, lag_s: float, seconds: float) -> tuple[Array, Array]:
    """The mean curvature while `wanted` is held for `seconds`, and the curvature at the end. The solution is exact."""
    behind = curvature - wanted
    remaining = math.exp(-seconds / lag_s)  # the share of that difference that is remaining at the end
    return wanted + behind * ((1 - remaining) * lag_s / seconds), wanted + behind * remaining


class DelayLine:
    """Delays each car's steering by a number of steps, which need not be whole."""

    def __init__(self, steps: float, cars: int) -> None:
        whole, self._fraction = divmod(steps, 1)
        self._sent = np.zeros((int(whole) + 2, cars))  # the newest steering comes first

    def delayed(self, steering: Array) -> Array:
        """Send this step's steering, and return the steering that reaches the wheels now."""
        self._sent[1:], self._sent[0] = self._sent[:-1], steering
        return (1 - self._fraction) * self._sent[-2] + self._fraction * self._sent[-1]

    def fill(self, cars: Array, steering: Array | float) -> None:
        """Reset the delay line, as if these cars had always been sent this steering."""
        self._sent[:, cars] = steering
