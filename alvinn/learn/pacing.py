"""How fast a frame should teach to go.

A throttle is copied. A speed cannot be: out of a hairpin the car is slow though the road allows any speed, and a
picture does not show how fast the car happens to be. So wherever the teacher was speeding up, the label is what the
teacher's own habits would have allowed there: its cornering, its braking and its top speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.pilot.code import PaceCode
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array, in_time_for

SMOOTHING_S = 0.25  # a keyboard's pedals and wheel saw about the right value
LEAD_S = 0.3  # the car takes this long to answer a wanted speed
SPEEDING_UP, BRAKING = 0.3, 1.5  # m/s² that count as such
GENTLE_BRAKING = 3.0  # m/s², for a teacher who never braked
SLOWEST, FASTEST = 0.15, 1.2  # of the top speed: less than a hairpin takes, and room for the whole hill
SHARPEST = 0.2  # this share of the frames shows how the teacher corners,
CORNERING = 0.6  # and this quantile of them is taken for its habit
HABITUAL_S = 60.0
STEADY = 0.02  # a throttle that varies by less than this share of itself is a constant


class Run(NamedTuple):
    """Driving, frame by frame."""

    pace: Array
    bend: Array  # the size of the curvature
    rise: Array  # of the pace, in a second

    @classmethod
    def of(cls, geometry: Geometry, steering: Array, pace: Array, rate_hz: float) -> Self:
        """For one unbroken stretch."""
        both = np.array([pace, geometry.vehicle.curvatures(steering, rate_hz)])
        pace, bend = gaussian_filter1d(both, SMOOTHING_S * rate_hz, mode="nearest") if geometry.ordered else both
        return cls(pace, np.abs(bend) + 1e-9, np.gradient(np.pad(pace, 1, "edge"))[1:-1] * rate_hz)


@dataclass(frozen=True)
class Pacing:
    """A teacher's habits. In a bend of curvature k it keeps to `cornering` / k ** `falling`."""

    code: PaceCode
    top: float
    cornering: float
    falling: float  # 1/2 for a speed, which is an even sideways acceleration
    braking: float = GENTLE_BRAKING

    @classmethod
    def of(cls, code: PaceCode, run: Run, rate_hz: float, start: Pilot | None = None) -> Self:
        """A few corrections show no habits, so they take those of the model that they `start` from."""
        pace, bend, rise = run
        if start and (habits := start.history.notes.habits) and len(pace) < HABITUAL_S * rate_hz:
            return cls(code, *habits)
        sharp, top = bend >= np.quantile(bend, 1 - SHARPEST), float(np.quantile(pace, 0.98))
        falling = 0.5
        if code.kind == "throttle":  # as steeply as it falls from the gentler bends to the sharpest
            gentle = bend >= np.median(bend)
            logs = np.log([bend[gentle], np.maximum(pace[gentle], top / 10)])
            falling = float(np.clip(-np.cov(logs)[0, 1] / (logs[0].var() + 1e-9), 0, 1))
        cornering = float(np.quantile((pace * bend**falling)[sharp], CORNERING))
        slowing = -rise[rise < -BRAKING]
        return cls(code, top, cornering, falling, float(np.quantile(slowing, 0.75)) if slowing.size else GENTLE_BRAKING)

    @property
    def habits(self) -> tuple[float, ...]:
        return self.top, self.cornering, self.falling, self.braking

    def allowed(self, curvature: Array) -> Array:
        return np.asarray(self.cornering / (np.abs(curvature) + 1e-9) ** self.falling)

    def slowed(self, paces: Array, before: Array, after: Array, slack: float = 1.0) -> Array:
        """For a curvature that has changed. A teacher who was bolder here than its habit stays so."""
        return np.asarray(np.minimum(paces, self.allowed(after) * np.maximum(paces / self.allowed(before), slack)))

    def ahead_of(self, curvature: Array, along: Array) -> Array:
        """The speed from which each of (n, along) roads can be taken."""
        allowed = np.minimum(self.allowed(curvature), self.top)
        return np.asarray(np.sqrt((allowed**2 + 2 * self.braking * (along - LEAD_S * allowed).clip(0)).min(axis=1)))

    def labels(self, run: Run, rate_hz: float) -> Array:
        if self.code.kind == "throttle":
            return run.pace
        wanted = np.minimum(np.where(run.rise > SPEEDING_UP, self.top, run.pace), self.allowed(run.bend))
        wanted[-1] = min(wanted[-1], run.pace[-1])  # what came next is not known
        wanted = np.sqrt(in_time_for(wanted**2, 2 * self.braking * run.pace / rate_hz).clip(0))
        return np.asarray(
            np.minimum(wanted, wanted.take(np.arange(len(wanted)) + round(LEAD_S * rate_hz), mode="clip"))
        )


def speed_code(geometry: Geometry) -> PaceCode | None:
    """For a simulated car with pedals."""
    top = geometry.vehicle.top_speed
    return PaceCode("speed", SLOWEST * top, FASTEST * top) if top else None


def pace_in(recording: Recording, code: PaceCode) -> Array:
    return recording.speed if code.kind == "speed" else np.maximum(recording.throttle * code.sign, 0)


def choose_code(recordings: Sequence[Recording], geometry: Geometry) -> PaceCode | None:
    """None if there is no pace to learn."""
    throttle = np.concatenate([each.throttle[each.learnable] * each.forward for each in recordings])
    if geometry.vehicle.top_speed or not throttle.size or np.isnan(throttle).any():
        return speed_code(geometry)
    low, high = np.quantile(throttle.clip(0), [0.02, 0.98]).tolist()
    if high - low <= STEADY * high or len({each.forward for each in recordings}) > 1:
        return None
    return PaceCode("throttle", low, high, recordings[0].forward)
