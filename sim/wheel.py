"""Keys turn a wheel, and the wheel is what is recorded: tapped keys alone would label most of a bend zero."""

import numpy as np

from sim.arrays import Array
from sim.car import VAN, Car
from sim.defaults import SPEED

# Full locks a second, at the default speed.
RAMP = 1.1
RETURN = 1.5
REVERSE = 3.0
OVERSTEP = 1.2  # a person can ask for this much more than the tyres have
SPORTY = 1.6  # how much quicker the wheel of a car with pedals is
STICK = 2.5  # how much quicker a small car's is, whose bends come within a second


def useful_lock(car: Car, speed: Array) -> Array:
    """The steering that a key or a stick reaches. At speed, a fraction of the lock is all that the tyres can follow."""
    if not car.pedals:
        return np.ones_like(speed)
    return np.minimum(OVERSTEP * car.pedals.grip / (car.lock * np.maximum(speed, 0.1) ** 2), 1)


def turn_wheel(wheel: Array, key: Array, speed: Array, seconds: float, car: Car = VAN) -> Array:
    """The wheel after `key` (−1, 0 or 1) was held for `seconds`. A faster car gets a slower wheel."""
    most = useful_lock(car, speed)
    step = seconds * (SPORTY * most if car.pedals else (SPEED / np.maximum(speed, SPEED)) ** 1.5)
    step = np.full_like(step, seconds * STICK) if car.small else step
    centring = np.where(key == 0, RETURN, REVERSE) * step
    toward_centre = wheel - wheel.clip(-centring, centring)
    turning = (key != 0) & (key * wheel >= 0)
    return np.where(turning, (wheel + key * RAMP * step).clip(-most, most), toward_centre)
