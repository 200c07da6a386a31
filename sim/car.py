"""The car: constant speed, and a path whose curvature lags behind the wheel."""

import math
from dataclasses import dataclass

import numpy as np

from sim.arrays import Array
from sim.camera import RATE_HZ

STEP_S = 1 / RATE_HZ
FULL_LOCK = 1 / 20  # curvature at steering 1, in 1/m
STEERING_LAG_S = 0.15


def follow_wheel(curvature: Array, steering: Array, seconds: float) -> tuple[Array, Array]:
    """The first-order lag, solved exactly: the mean curvature over `seconds`, and its value after them."""
    wanted = steering * FULL_LOCK
    left = math.exp(-seconds / STEERING_LAG_S)
    behind = curvature - wanted
    return wanted + behind * ((1 - left) * STEERING_LAG_S / seconds), wanted + behind * left


@dataclass
class Cars:
    """One value of each for every car."""

    position: Array  # complex, in the world
    heading: Array
    curvature: Array
    speed: Array

    def step(self, steering: Array) -> None:
        mean, self.curvature = follow_wheel(self.curvature, steering, STEP_S)
        distance = self.speed * STEP_S
        turn = mean * distance
        self.position = self.position + distance * np.exp(1j * (self.heading + turn / 2))
        self.heading = self.heading + turn
