"""How fast a frame should teach to go.

A throttle is copied. A speed cannot be: out of a hairpin the car is slow though the road allows any speed, and a
picture does not show how fast the car happens to be. So wherever the teacher was speeding up, the label is what the
teacher's own habits would have allowed there: its cornering, its braking and its top speed.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot
from alvinn.model.hills import PaceCode
from sim.arrays import Array, in_time_for
from sim.errors import InputError

SMOOTHING_S = 0.25  # a keyboard's pedals and wheel saw about the right value
LEAD_S = 0.3  # the car takes this long to answer a wanted speed
SPEEDING_UP, BRAKING = 0.3, 1.5  # m/s² that count as such; a racer that only coasts loses 0.8
GENTLE_BRAKING = 3.0  # m/s², for a teacher who never braked
SLOWEST, FASTEST = 0.15, 1.2  # of the top speed: less than a hairpin takes, and room for the whole hill
SHARPEST = 0.2  # this share of the frames shows how the teacher corners,
CORNERING = 0.6  # and this quantile of them is taken for its habit
MIN_PROFILE_S = 60.0  # about a lap; less shows no habits
OFF_LINE = 1.5  # getting back to the line may take this much more speed than a bend as sharp would
ASTRAY = 0.6  # of the way down to its least is a throttle eased, in the furthest view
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
class SpeedProfile:
    """How a teacher chooses a speed."""

    code: PaceCode
    top: float
    cornering: float = 1.0  # m/s², sideways
    braking: float = GENTLE_BRAKING

    @classmethod
    def of(cls, code: PaceCode, run: Run) -> Self:
        pace, bend, rise = run
        cornering = np.quantile((pace**2 * bend)[bend >= np.quantile(bend, 1 - SHARPEST)], CORNERING)
        slowing = -rise[rise < -BRAKING]
        braking = np.quantile(slowing, 0.75) if slowing.size else GENTLE_BRAKING
        return cls(code, float(np.quantile(pace, 0.98)), float(cornering), float(braking))

    def allowed(self, curvature: Array) -> Array:
        return np.sqrt(self.cornering / (np.abs(curvature) + 1e-9))

    def bent(self, paces: Array, before: Array, after: Array, slack: float = 1.0) -> Array:
        """For a road whose curvature has changed. A teacher who was bolder here than its habit stays so."""
        return np.minimum(paces, self.allowed(after) * np.maximum(paces / self.allowed(before), slack))

    def off_line(self, paces: Array, before: Array, after: Array, shift: Array) -> Array:
        """For a view with this share of the largest `shift`, which needs the curvature `after` to get back."""
        return self.bent(paces, before, after, OFF_LINE)

    def ahead_of(self, curvature: Array, along: Array) -> Array:
        """The speed from which each of (n, along) roads can be taken."""
        allowed = np.minimum(self.allowed(curvature), self.top)
        return np.sqrt((allowed**2 + 2 * self.braking * (along - LEAD_S * allowed).clip(0)).min(axis=1))

    def labels(self, run: Run, rate_hz: float) -> Array:
        wanted = np.minimum(np.where(run.rise > SPEEDING_UP, self.top, run.pace), self.allowed(run.bend))
        wanted[-1] = min(wanted[-1], run.pace[-1])  # what came next is not known
        wanted = np.sqrt(in_time_for(wanted**2, 2 * self.braking * run.pace / rate_hz).clip(0))
        return np.minimum(wanted, wanted.take(np.arange(len(wanted)) + round(LEAD_S * rate_hz), mode="clip"))


@dataclass(frozen=True)
class ThrottleProfile:
    """The same for a throttle."""

    code: PaceCode
    easing: float  # how much less it is for each 1/m of curvature

    @classmethod
    def of(cls, code: PaceCode, run: Run) -> Self:
        easing = max(-np.cov(run.pace, run.bend, bias=True)[0, 1] / (run.bend.var() + 1e-12), 0)
        return cls(code, float(easing))

    def bent(self, paces: Array, before: Array, after: Array) -> Array:
        return paces - self.easing * (np.abs(after) - np.abs(before))

    def off_line(self, paces: Array, before: Array, after: Array, shift: Array) -> Array:
        return paces - ASTRAY * shift**2 * (paces - self.code.slowest).clip(0)

    def labels(self, run: Run, rate_hz: float) -> Array:
        return run.pace


PaceProfile = SpeedProfile | ThrottleProfile


def fit_profile(code: PaceCode, run: Run, rate_hz: float, start: Pilot | None = None) -> PaceProfile:
    """A few corrections show no habits, so they take those of the model that they `start` from."""
    kind = SpeedProfile if code.is_speed else ThrottleProfile
    if start and start.pace and (known := start.history.notes.habits) and len(run.pace) < MIN_PROFILE_S * rate_hz:
        try:
            return kind(code, *known)
        except TypeError as error:
            raise InputError(f"the model '{start.name}' is damaged: its teacher's habits are malformed") from error
    return kind.of(code, run)


def as_numbers(profile: PaceProfile) -> tuple[float, ...]:
    return astuple(profile)[1:]


def speed_code(geometry: Geometry) -> PaceCode | None:
    """For a simulated car with pedals."""
    top = geometry.vehicle.top_speed
    return PaceCode("speed", SLOWEST * top, FASTEST * top) if top else None


def pace_in(recording: Recording, code: PaceCode) -> Array:
    return recording.speed if code.is_speed else np.maximum(recording.throttle * code.sign, 0)


def choose_code(recordings: Sequence[Recording], geometry: Geometry) -> PaceCode | None:
    """None if there is no pace to learn."""
    throttle = np.concatenate([each.throttle[each.learnable] * each.forward for each in recordings])
    if geometry.vehicle.chooses_speed or not throttle.size or np.isnan(throttle).any():
        return speed_code(geometry)
    low, high = np.quantile(throttle.clip(0), [0.02, 0.98]).tolist()
    if high - low <= STEADY * high or len({each.forward for each in recordings}) > 1:
        return None
    return PaceCode("throttle", low, high, recordings[0].forward)


def fitted_to(code: PaceCode, answers: Array, throttle: Array) -> PaceCode:
    """Rescaled so that its `answers` on plain frames best fit the teacher's throttle, which views only guess at.

    The less the picture foretells, the nearer this is to a constant. It goes little past what was taught.
    """
    slope = max(np.cov(answers, throttle, bias=True)[0, 1] / (answers.var() + 1e-12), 0.01)
    ends, room = np.array([code.slowest, code.fastest]), (code.fastest - code.slowest) / 4
    fit = (throttle.mean() + slope * (ends - answers.mean())).clip(max(throttle.min() - room, 0), throttle.max() + room)
    return replace(code, slowest=float(fit[0]), fastest=float(max(fit[1], fit[0] + 1e-5)))
