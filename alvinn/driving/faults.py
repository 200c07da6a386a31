"""Reasons not to drive, whatever any network makes of the road: a failed camera, or a car that is wired backwards."""

import numpy as np

from alvinn.driving.wiring import WiringCheck
from alvinn.model.model import Model
from sim.arrays import Array, dot
from sim.camera import COLUMNS, PIXELS

# These are in the order of the columns that `check` returns. `Arbiter.why` gives the first that holds.
FAULTS = ("the camera shows nothing", "the camera is frozen", "the picture turns against the steering")
FROZEN_S = 0.4  # a loop that runs faster than its camera repeats a picture, but not for this long
# The least correlation between neighbouring rows of a real picture. Pure noise has 0 ± 0.03, a road at dusk over 0.4.
MIN_COHERENCE = 0.15
_MEAN = np.full((PIXELS, 1), 1 / PIXELS, np.float32)


def shows_nothing(roi_frames: Array) -> Array:
    """Return whether each picture is blank or pure noise."""
    green = roi_frames.reshape(len(roi_frames), -1)[:, 1::3].astype(np.float32)
    green -= green @ _MEAN
    rounding = 0.1  # a blank frame leaves only rounding error here, which is tiny but perfectly correlated
    return dot(green[:, COLUMNS:], green[:, :-COLUMNS]) <= MIN_COHERENCE * dot(green, green) + rounding


class FaultMonitor:
    """Watches each car for the FAULTS, over one drive."""

    def __init__(self, cars: int, rate_hz: float, watches_wiring: bool) -> None:
        self._rate_hz = rate_hz
        self._repeats = np.zeros(cars)  # how many times in a row each car's picture has been unchanged
        self._last: Array = np.full(1, -1)
        self._wiring = WiringCheck(cars, rate_hz) if watches_wiring else None

    def check(self, model: Model, roi_frames: Array, steering: Array, driving: Array) -> Array:
        """Return which of the FAULTS each car has, as booleans of shape (cars, faults).

        `roi_frames` is what `model` sees of each car's next picture, and `steering` is about to be sent to the cars.
        """
        pixels = roi_frames.reshape(len(roi_frames), -1)
        self._repeats = (self._repeats + 1) * (pixels == self._last).all(axis=1)
        self._last = pixels.copy()  # a camera may refill the same buffer for each image
        blank = shows_nothing(roi_frames)
        backwards = np.zeros(len(roi_frames), bool)
        if self._wiring and (geometry := model.geometry) and "steering" not in geometry.guessed:
            backwards = self._wiring.backwards(roi_frames, steering, driving & ~blank, geometry, model.reach)
        return np.column_stack([blank, self._repeats >= FROZEN_S * self._rate_hz, backwards])
