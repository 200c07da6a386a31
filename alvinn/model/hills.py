"""Encodes steering as a hill of activation over a row of output units (Pomerleau, 1989), and decodes it again.

A pace, which is a speed or a throttle, is encoded as a second hill.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from alvinn.model.filters import SMALL_PIXELS
from sim.arrays import Array
from sim.errors import InputError, check_range

HILL_VARIANCE = 5.0  # in units squared: Pomerleau's hill, about nine units wide
HILL_REACH = 5  # units on either side of the peak that count as its hill
HILL_FOOT = 0.3  # activation below this share of the peak's height is ignored
LOWEST_HILL = 1e-3  # added to a height before its logarithm is taken
PACES = ("speed", "throttle")
PACE_UNITS = 20
PACE_FOOT = 0.05  # as HILL_FOOT, but low enough for a second, slower hill to count
# A pace is read at the point that has this share of the hill's mass below it. Too fast is worse than too slow, so a
# broad or split hill gives a lower speed. A throttle is read in the middle, because the user caps it anyway, and too
# little throttle stalls the car.
FLANKS = {"speed": 0.35, "throttle": 0.5}
LOW_CONFIDENCE = 0.3  # at or below this confidence, a pilot goes at its slowest pace
HIGH_CONFIDENCE = 0.8  # at or above this confidence, a pilot does not slow down at all
_BEFORE = np.triu(np.ones((PACE_UNITS, PACE_UNITS), np.float32), 1)  # for each unit, sums the units before it


@dataclass(frozen=True)
class SteeringCode:
    units: int = 30  # a single unit means plain regression, in which its value is the steering
    decoding: str = "peak"  # or "mean", which averages over all the units and errs less on noisy labels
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
        """The largest steering to either side of `centre`, which is the steering that goes straight."""
        return max(self.span[1] - centre, centre - self.span[0])

    @cached_property
    def _positions(self) -> Array:
        return np.arange(self.units, dtype=np.float32)

    def encode(self, steering: Array) -> Array:
        """Turn (n,) steering into (n, units) targets. A hill's centre may lie between two units."""
        steering = steering.astype(np.float32)[..., None]
        if self.units == 1:
            return np.asarray(steering)
        low, high = self.span
        distance = self._positions - (steering - low) * ((self.units - 1) / (high - low))
        return np.exp(np.maximum(distance**2 / (-2 * HILL_VARIANCE), -30))

    def decode(self, outputs: Array) -> Array:
        """Turn (..., units) activations into steering in −1..1."""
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
    """Count the units, from the slow end, that hold `share` of the hill's mass. The count may be fractional."""
    mass = np.maximum(outputs - PACE_FOOT * outputs.max(axis=-1, keepdims=True), 0) + 1e-6
    wanted = share * mass.sum(axis=-1, keepdims=True)
    return ((wanted - mass @ _BEFORE) / mass).clip(0, 1).sum(axis=-1)


@dataclass(frozen=True)
class PaceCode:
    """Encodes a *pace* as a hill. A pace is how fast to go: a speed in m/s, or the size of a throttle."""

    kind: str
    slowest: float
    fastest: float
    sign: int = 1  # the sign of a throttle that drives the car forward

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
        """Rescale a pace to run from −1 at the slowest to 1 at the fastest."""
        return np.interp(pace, (self.slowest, self.fastest), (-1, 1))

    def encode(self, pace: Array) -> Array:
        return _PACE_HILL.encode(self.share(pace))

    def decode(self, outputs: Array) -> Array:
        return np.interp(_flank(outputs, FLANKS[self.kind]), *self._table)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """A table from `_flank` of each pace's ideal hill back to that pace, so that a clean hill decodes exactly."""
        paces = np.linspace(self.slowest, self.fastest, 101)
        return _flank(self.encode(paces), FLANKS[self.kind]), paces

    def cautious(self, pace: Array, confidence: Array | None) -> Array:
        """Lower the pace as the confidence falls, and give it its sign.

        The pace falls toward the slowest one and not toward 0, because a small car stalls well above 0.
        """
        allowed = (
            1 if confidence is None else ((confidence - LOW_CONFIDENCE) / (HIGH_CONFIDENCE - LOW_CONFIDENCE)).clip(0, 1)
        )
        return self.sign * (self.slowest + (pace - self.slowest) * allowed)


class Heads(NamedTuple):
    """Where each group of outputs, or *head*, lies in the output layer. A missing head is an empty slice."""

    steering: slice
    pace: slice
    picture: slice  # the reconstruction

    @classmethod
    def of(cls, code: SteeringCode, pace: PaceCode | None, reconstructs: bool) -> Self:
        hills = code.units + (PACE_UNITS if pace else 0)
        size = hills + (SMALL_PIXELS if reconstructs else 0)
        return cls(slice(0, code.units), slice(code.units, hills), slice(hills, size))

    @property
    def hills(self) -> int:
        """How many outputs there are without the reconstruction."""
        return int(self.pace.stop)

    @property
    def size(self) -> int:
        return int(self.picture.stop)


def height(hills: Array) -> Array:
    """The height of each hill's peak. It is near 1 when the network is sure."""
    return np.abs(hills.max(axis=-1)) + LOWEST_HILL
