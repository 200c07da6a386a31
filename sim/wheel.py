"""Keys turn a wheel, and the wheel is what is recorded: tapped keys alone would label most of a bend zero."""

import numpy as np

from sim.arrays import Array
from sim.defaults import SPEED

# Full locks a second, at the default speed.
RAMP = 1.1
RETURN = 1.5
REVERSE = 3.0


def turn_wheel(wheel: Array, key: Array, speed: Array, seconds: float) -> Array:
    """The wheel after `key` (−1, 0 or 1) was held for `seconds`. A faster car gets a slower wheel."""
    step = seconds * (SPEED / np.maximum(speed, SPEED)) ** 1.5
    centring = np.where(key == 0, RETURN, REVERSE) * step
    toward_centre = wheel - wheel.clip(-centring, centring)
    turning = (key != 0) & (key * wheel >= 0)
    return np.where(turning, (wheel + key * RAMP * step).clip(-1, 1), toward_centre)
