"""Steering as a hill of activation over a row of output units (Pomerleau, 1989), and back. Pace is a second hill."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from alvinn.model.filters import SMALL_PIXELS
from sim.arrays import Array
from sim.errors import InputError, check_range

HILL_VARIANCE = 5.0  # in units squared: Pomerleau's hill, about nine units wide
HILL_REACH = 5  # units on either side of the peak that count as its hill
HILL_FOOT = 0.3  # of the peak's height; what is lower does not count
LOWEST_HILL = 1e-3  # added to a height before its logarithm is taken
PACES = ("speed", "throttle")
PACE_UNITS = 20
PACE_FOOT = 0.05  # as HILL_FOOT, but low enough for a second, slower hill to count
# The share of a pace's hill that lies below where it is read. Too fast is worse than too slow, so a broad or split hill
# gives a slower speed. A throttle has its user's cap for that, and too little stalls the car.
FLANKS = {"speed": 0.35, "throttle": 0.5}
HALTING, BOLD = 0.3, 0.8  # the confidence at which it goes no faster than its slowest, and at which it goes all out
_BEFORE = np.triu(np.ones((PACE_UNITS, PACE_UNITS), np.float32), 1)  # sums all the units before each


@dataclass(frozen=True)
class SteeringCode:
    units: int = 30  # one unit is plain regression: its value is the steering
    decoding: str = "peak"  # or "mean", of all the units, which errs less on noisy labels
    span: tuple[float, float] = (-1.0, 1.0)  # the steering at the first unit and at the last

    def __post_init__(self) -> None:
        check_range("outputs", self.units, 1, 1000, whole=True)
        if self.decoding not in ("peak", "mean"):
            raise InputError(f"unknown decoding {self.decoding!r}; choose from peak, mean")
        low, high = self.span
        check_range("the least steering", low, -1, 1)
        check_range("the most steering", high, low + 1e-3, 1)
        object.__setattr__(self, "span", (float(low), float(high)))

    def reach(self, centre: float) -> float:
        """The most steering to either side of straight ahead."""
        return max(self.span[1] - centre, centre - self.span[0])

    @cached_property
    def _positions(self) -> Array:
        return np.arange(self.units, dtype=np.float32)

    def encode(self, steering: Array) -> Array:
        """(n,) steering as (n, units) targets, with the hill at the exact position."""
        steering = steering.astype(np.float32)[..., None]
        if self.units == 1:
            return np.asarray(steering)
        low, high = self.span
        distance = self._positions - (steering - low) * ((self.units - 1) / (high - low))
        return np.exp(np.maximum(distance**2 / (-2 * HILL_VARIANCE), -30))

    def decode(self, outputs: Array) -> Array:
        """(..., units) activations as steering in −1..1."""
        if self.units == 1:
            return outputs[..., 0].clip(-1, 1).astype(float)
        return np.interp(self._centre_of_mass(outputs), *self._table)

    def _centre_of_mass(self, outputs: Array) -> Array:
        if self.decoding == "peak":  # a second hill, as at a fork, must not pull the answer between the two
            apart = np.abs(self._positions - outputs.argmax(axis=-1, keepdims=True).astype(np.float32))
            above_foot = np.maximum(outputs - HILL_FOOT * outputs.max(axis=-1, keepdims=True), 0)
            outputs = above_foot * (HILL_REACH + 1 - apart).clip(0, 1)
        mass = outputs + 1e-12
        return mass @ self._positions / mass.sum(axis=-1)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Near full lock the hill is cut off and its centre of mass lies inward. This table undoes that."""
        steering = np.linspace(*self.span, 201)
        return self._centre_of_mass(self.encode(steering)).astype(float), steering


_PACE_HILL = SteeringCode(PACE_UNITS)


def _flank(outputs: Array, share: float) -> Array:
    """How many units hold the first `share` of the hill's mass."""
    mass = np.maximum(outputs - PACE_FOOT * outputs.max(axis=-1, keepdims=True), 0) + 1e-6
    wanted = share * mass.sum(axis=-1, keepdims=True)
    return ((wanted - mass @ _BEFORE) / mass).clip(0, 1).sum(axis=-1)


@dataclass(frozen=True)
class PaceCode:
    """A *pace* is how fast to go: a speed in m/s, or the size of a throttle."""

    kind: str
    slowest: float
    fastest: float
    sign: int = 1  # of the throttle that drives the car forward

    def __post_init__(self) -> None:
        if self.kind not in PACES or self.sign not in (-1, 1):
            raise InputError("the pace is malformed")
        check_range("the slowest pace", self.slowest, 0, 1e9)
        check_range("the fastest pace", self.fastest, self.slowest + 1e-6, 1e9)

    @property
    def is_speed(self) -> bool:
        return self.kind == "speed"

    def describe(self, pace: float) -> str:
        return f"{pace * 3.6:.0f} km/h" if self.is_speed else f"{abs(pace):.2f}"

    def share(self, pace: Array) -> Array:
        """From −1 at the slowest to 1 at the fastest."""
        return np.interp(pace, (self.slowest, self.fastest), (-1, 1))

    def encode(self, pace: Array) -> Array:
        return _PACE_HILL.encode(self.share(pace))

    def decode(self, outputs: Array) -> Array:
        return np.interp(_flank(outputs, FLANKS[self.kind]), *self._table)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The flank of each pace's own hill, so that a sure answer is read exactly."""
        paces = np.linspace(self.slowest, self.fastest, 101)
        return _flank(self.encode(paces), FLANKS[self.kind]), paces

    def cautious(self, pace: Array, confidence: Array | None) -> Array:
        """Slowed as far as it is unsure. Not toward 0, since a small car stalls well above that."""
        boldness = 1 if confidence is None else ((confidence - HALTING) / (BOLD - HALTING)).clip(0, 1)
        return self.sign * (self.slowest + (pace - self.slowest) * boldness)


class Heads(NamedTuple):
    """Which of a network's outputs are which. A head that it lacks is empty."""

    steering: slice
    pace: slice
    picture: slice  # the reconstruction

    @classmethod
    def of(cls, code: SteeringCode, pace: PaceCode | None, reconstructs: bool) -> Self:
        hills = code.units + PACE_UNITS * bool(pace)
        return cls(slice(0, code.units), slice(code.units, hills), slice(hills, hills + SMALL_PIXELS * reconstructs))

    @property
    def hills(self) -> int:
        """How many outputs there are without the reconstruction."""
        return int(self.pace.stop)

    @property
    def size(self) -> int:
        return int(self.picture.stop)


def height(hills: Array) -> Array:
    """Of each hill: a sure network's is near 1."""
    return np.abs(hills.max(axis=-1)) + LOWEST_HILL
