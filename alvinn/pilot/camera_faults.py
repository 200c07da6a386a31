"""Signs that the camera has failed, whatever any network makes of its pictures."""

import numpy as np

from sim.arrays import Array, dot
from sim.camera import COLUMNS, PIXELS

FROZEN_S = 0.4  # a loop that runs faster than its camera repeats a picture, but not for this long
MIN_COHERENCE = 0.15  # between neighbouring rows; pure noise has 0 ± 0.03, and a road at dusk over 0.4
_MEAN = np.full((PIXELS, 1), 1 / PIXELS, np.float32)


def shows_nothing(sights: Array) -> Array:
    """Blank pictures and pure noise."""
    green = sights.reshape(len(sights), -1)[:, 1::3].astype(np.float32)
    green -= green @ _MEAN
    rounding = 0.1  # what is left of a blank frame is tiny, but perfectly coherent
    return np.asarray(dot(green[:, COLUMNS:], green[:, :-COLUMNS]) <= MIN_COHERENCE * dot(green, green) + rounding)


class FreezeWatch:
    def __init__(self, rate_hz: float) -> None:
        self._limit, self._repeats = FROZEN_S * rate_hz, np.zeros(1)
        self._last: Array = np.full(1, -1)

    def frozen(self, sights: Array) -> Array:
        """For each car's next picture, which is kept until the one after."""
        pixels = sights.reshape(len(sights), -1)
        self._repeats, self._last = (self._repeats + 1) * (pixels == self._last).all(axis=1), pixels
        return np.asarray(self._repeats >= self._limit)
