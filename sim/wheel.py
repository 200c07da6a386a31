"""Turns key presses into the position of a steering wheel.

Recordings keep the wheel and not the keys. A person taps a key in a bend, so the keys alone would label most of the
bend as zero steering.
"""

import numpy as np

from sim.arrays import Array
from sim.car import VAN, Car
from sim.defaults import SPEED

# How fast the wheel moves, in full locks a second, at the default speed.
RAMP = 1.1  # while a key turns the wheel further
RETURN = 1.5  # while no key is held
REVERSE = 3.0  # while the opposite key is held
GRIP_OVERSHOOT = 1.2  # a person can ask for this many times the curvature that the tyres can hold
PEDAL_CAR_GAIN = 1.6  # the wheel of a car with pedals moves this many times as fast
SMALL_CAR_GAIN = 2.5  # the wheel of a small car moves this many times as fast, because its bends arrive within a second


def useful_lock(car: Car, speed: Array) -> Array:
    """The most steering that a key or a stick can give. At speed, the tyres can follow only a part of full lock."""
    if not car.pedals:
        return np.ones_like(speed)
    return np.minimum(GRIP_OVERSHOOT * car.pedals.grip / (car.lock * np.maximum(speed, 0.1) ** 2), 1)


def turn_wheel(wheel: Array, key: Array, speed: Array, seconds: float, car: Car = VAN) -> Array:
    """The wheel after `key` (−1, 0 or 1) was held for `seconds`. A faster car gets a slower wheel."""
    most = useful_lock(car, speed)
    step = seconds * (PEDAL_CAR_GAIN * most if car.pedals else (SPEED / np.maximum(speed, SPEED)) ** 1.5)
    step = np.full_like(step, seconds * SMALL_CAR_GAIN) if car.small else step
    centring = np.where(key == 0, RETURN, REVERSE) * step
    toward_centre = wheel - wheel.clip(-centring, centring)
    turning = (key != 0) & (key * wheel >= 0)
    return np.where(turning, (wheel + key * RAMP * step).clip(-most, most), toward_centre)
