"""Works out the pace that a frame should teach: a speed or a throttle.

A throttle is copied from the teacher, but a speed cannot be. Coming out of a hairpin, the car is slow although the road
allows any speed, and a picture does not show how fast the car happens to be going. So wherever the teacher was speeding
up, the label is the speed that the teacher's speed profile allows there. The profile holds the teacher's top speed, and
how hard they corner and brake.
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

SMOOTHING_S = 0.25  # keyboard pedals and steering swing around the right value, so both are smoothed
LEAD_S = 0.3  # the car takes this long to respond to a speed target
SPEEDING_UP, BRAKING = 0.3, 1.5  # the least m/s² that counts as each; a racer that only coasts slows by 0.8
GENTLE_BRAKING = 3.0  # m/s², for a teacher who never braked
# The range of the speed outputs, as shares of the top speed. It starts below a hairpin's speed, and leaves room for a
# whole hill at the top.
SLOWEST, FASTEST = 0.15, 1.2
SHARPEST_SHARE = 0.2  # this share of the frames, with the sharpest bends, shows how the teacher corners
CORNERING = 0.6  # the profile takes this quantile of the sideways acceleration in those frames
MIN_PROFILE_S = 60.0  # about a lap; less driving does not show a profile
OFF_LINE_SLACK = 1.5  # steering back to the line may be this many times as fast as an equally sharp bend
OFF_LINE_EASING = 0.6  # the furthest view eases the throttle this share of the way down to its lowest value
STEADY_THROTTLE = 0.02  # a throttle that varies by less than this share of itself counts as constant


class Run(NamedTuple):
    """The measurements of some driving that a profile is fitted to, with one value for each frame."""

    pace: Array
    bend: Array  # the absolute curvature, in 1/m
    rise: Array  # the change of the pace per second

    @classmethod
    def of(cls, geometry: Geometry, steering: Array, pace: Array, rate_hz: float) -> Self:
        """Measure one unbroken stretch."""
        both = np.array([pace, geometry.vehicle.curvatures(steering, rate_hz)])
        pace, bend = gaussian_filter1d(both, SMOOTHING_S * rate_hz, mode="nearest") if geometry.ordered else both
        return cls(pace, np.abs(bend) + 1e-9, np.gradient(np.pad(pace, 1, "edge"))[1:-1] * rate_hz)


@dataclass(frozen=True)
class SpeedProfile:
    """How a teacher chooses a speed."""

    code: PaceCode
    top: float  # m/s
    cornering: float = 1.0  # m/s², sideways
    braking: float = GENTLE_BRAKING  # m/s²

    @classmethod
    def of(cls, code: PaceCode, run: Run) -> Self:
        pace, bend, rise = run
        cornering = np.quantile((pace**2 * bend)[bend >= np.quantile(bend, 1 - SHARPEST_SHARE)], CORNERING)
        slowing = -rise[rise < -BRAKING]
        braking = np.quantile(slowing, 0.75) if slowing.size else GENTLE_BRAKING
        return cls(code, float(np.quantile(pace, 0.98)), float(cornering), float(braking))

    def allowed(self, curvature: Array) -> Array:
        """Return the speed at which each curvature gives the sideways acceleration `cornering`."""
        return np.sqrt(self.cornering / (np.abs(curvature) + 1e-9))

    def bent(self, paces: Array, before: Array, after: Array, slack: float = 1.0) -> Array:
        """Lower the speeds for a road whose curvature has changed from `before` to `after`.

        Where the teacher went faster than the profile allows, the new limit is higher in the same proportion.
        """
        return np.minimum(paces, self.allowed(after) * np.maximum(paces / self.allowed(before), slack))

    def off_line(self, paces: Array, before: Array, after: Array, shift: Array) -> Array:
        """Return the speeds for views that need the curvature `after` to get back to the line.

        `shift` is each view's share of the largest shift. Only a throttle uses it.
        """
        return self.bent(paces, before, after, OFF_LINE_SLACK)

    def ahead_of(self, curvature: Array, along: Array) -> Array:
        """Return the fastest speed from which the car can brake in time for each road. `curvature` is (n, along)."""
        allowed = np.minimum(self.allowed(curvature), self.top)
        return np.sqrt((allowed**2 + 2 * self.braking * (along - LEAD_S * allowed).clip(0)).min(axis=1))

    def labels(self, run: Run, rate_hz: float) -> Array:
        """Return the speed to teach at each frame, low enough to brake in time for what follows."""
        wanted = np.minimum(np.where(run.rise > SPEEDING_UP, self.top, run.pace), self.allowed(run.bend))
        wanted[-1] = min(wanted[-1], run.pace[-1])  # the road after the last frame is not known
        wanted = np.sqrt(in_time_for(wanted**2, 2 * self.braking * run.pace / rate_hz).clip(0))
        return np.minimum(wanted, wanted.take(np.arange(len(wanted)) + round(LEAD_S * rate_hz), mode="clip"))


@dataclass(frozen=True)
class ThrottleProfile:
    """How a teacher chooses a throttle. Its methods do the same jobs as those of `SpeedProfile`."""

    code: PaceCode
    easing: float  # how much the throttle drops for each 1/m of curvature

    @classmethod
    def of(cls, code: PaceCode, run: Run) -> Self:
        easing = max(-np.cov(run.pace, run.bend, bias=True)[0, 1] / (run.bend.var() + 1e-12), 0)
        return cls(code, float(easing))

    def bent(self, paces: Array, before: Array, after: Array) -> Array:
        return paces - self.easing * (np.abs(after) - np.abs(before))

    def off_line(self, paces: Array, before: Array, after: Array, shift: Array) -> Array:
        return paces - OFF_LINE_EASING * shift**2 * (paces - self.code.slowest).clip(0)

    def labels(self, run: Run, rate_hz: float) -> Array:
        return run.pace


PaceProfile = SpeedProfile | ThrottleProfile


def fit_profile(code: PaceCode, run: Run, rate_hz: float, start: Pilot | None = None) -> PaceProfile:
    """Fit a profile to `run`. A few corrections are too short for that, so they use the profile of `start`."""
    kind = SpeedProfile if code.is_speed else ThrottleProfile
    if start and start.pace and (known := start.history.notes.habits) and len(run.pace) < MIN_PROFILE_S * rate_hz:
        try:
            return kind(code, *known)
        except TypeError as error:
            raise InputError(f"the model '{start.name}' is damaged: its speed profile is malformed") from error
    return kind.of(code, run)


def as_numbers(profile: PaceProfile) -> tuple[float, ...]:
    """Return a profile's fields after `code`, for the model file."""
    return astuple(profile)[1:]


def speed_code(geometry: Geometry) -> PaceCode | None:
    """Return the code for the speed outputs of a simulated car with pedals, or None for any other car."""
    top = geometry.vehicle.top_speed
    return PaceCode("speed", SLOWEST * top, FASTEST * top) if top else None


def pace_in(recording: Recording, code: PaceCode) -> Array:
    return recording.speed if code.is_speed else np.maximum(recording.throttle * code.sign, 0)


def choose_code(recordings: Sequence[Recording], geometry: Geometry) -> PaceCode | None:
    """Choose how the outputs encode the pace. Return None if there is no pace to learn."""
    throttle = np.concatenate([each.throttle[each.learnable] * each.forward for each in recordings])
    if geometry.vehicle.chooses_speed or not throttle.size or np.isnan(throttle).any():
        return speed_code(geometry)
    low, high = np.quantile(throttle.clip(0), [0.02, 0.98]).tolist()
    if high - low <= STEADY_THROTTLE * high or len({each.forward for each in recordings}) > 1:
        return None
    return PaceCode("throttle", low, high, recordings[0].forward)


def fitted_to(code: PaceCode, answers: Array, throttle: Array) -> PaceCode:
    """Rescale a throttle's code so that the network's `answers` on plain frames best fit the teacher's throttle.

    This is needed because the throttle labels of views are only guesses. The less the picture predicts the throttle,
    the nearer the result is to a constant. The new range goes only a little past what was taught.
    """
    slope = max(np.cov(answers, throttle, bias=True)[0, 1] / (answers.var() + 1e-12), 0.01)
    ends = np.array([code.slowest, code.fastest])
    room = (code.fastest - code.slowest) / 4
    fit = (throttle.mean() + slope * (ends - answers.mean())).clip(max(throttle.min() - room, 0), throttle.max() + room)
    return replace(code, slowest=float(fit[0]), fastest=float(max(fit[1], fit[0] + 1e-5)))
