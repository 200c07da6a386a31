"""Converts a log's own units to steering from −1 to 1, positive right, and to a throttle that is 0 at rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.data.source import ImportOptions
from alvinn.importing.layouts import Layout
from sim.arrays import Array
from sim.errors import InputError

OVERSHOOT = 1.05  # a stick may read a little past its end
PULSE_US = (800, 2200)  # the range of pulse widths that a radio sends to a servo or a motor
ONE_BEND = 30  # frames; a shorter log may well steer to one side only
_SEVERAL_BENDS = 150  # frames; a shorter log gives only a rough estimate of a real car's centre
# These values commonly mean straight ahead. Their units include a share, a key's number, milliseconds, per cent,
# degrees, a byte and microseconds.
USUAL_CENTRES = np.array([0, 0.5, 1, 1.5, 7.5, 50, 90, 100, 128, 512, 1500, 2048, 32768])
# Full lock is rounded up to one of these few values, so that different logs of one car get the same scale.
_FULL_LOCKS = np.outer(10.0 ** np.arange(-3, 7), [1, 2.5, 5]).ravel()
_NEUTRALS = (1.5, 7.5, 90, 128, 307, 370, 512)  # throttle values that commonly mean standing still
_DEAD_BAND = 0.05  # share of full throttle; a radio's pulse jitters, and a motor controller ignores the jitter


def _are_pulses(values: Array) -> bool:
    values = values[np.isfinite(values) & (values != 0)]
    return bool(values.size and np.mean((PULSE_US[0] < values) & (values < PULSE_US[1])) > 0.98)


def without_dropouts(values: Array) -> Array:
    """Replace zeros among radio pulses with NaN, because a radio reads 0 when it has lost its signal."""
    return np.where(values == 0, np.nan, values) if _are_pulses(values) else values


def neutral_of(throttle: Array) -> float:
    """The throttle value that means standing still, or 0 if no other value is found.

    Unless the values are radio pulses, the log must start or end at this value.
    """
    known = throttle[np.isfinite(throttle)]
    if _are_pulses(known):  # a motor with no reverse is at rest at 1000 µs, and others at 1500 µs
        low, middle = (np.abs(known - pulse) < 25 for pulse in (1000, 1500))
        return 1000 if low[0] or (not middle[0] and (low[-1] or low.sum() > middle.sum())) else 1500
    for neutral in _NEUTRALS if known.size else ():
        off = np.abs(known / neutral - 1)
        if off.max() < 0.6 and min(off[0], off[-1]) < 0.005 < np.median(off):
            return neutral
    return 0


def from_neutral(throttle: Array, neutral: float) -> Array:
    """Rescale a throttle so that `neutral` becomes 0, and a third more than that becomes 1. A logged 0 stays 0."""
    share = (throttle - neutral) / (neutral / 3) * (throttle != 0)
    return np.where(np.abs(share) < _DEAD_BAND, 0, share)


class Units(NamedTuple):
    """How to convert a log's steering: steering = (logged − centre) × scale."""

    centre: float
    scale: float

    def steering(self, logged: Array) -> Array:
        return (logged - self.centre) * self.scale + 0.0

    def carried(self, geometry: Geometry, other: "Units") -> Geometry:
        """Convert a geometry that was found in these units to the `other` units."""
        if "steering" in geometry.guessed:
            return geometry
        car = geometry.vehicle
        centre = np.clip(other.steering(np.array(car.centre / self.scale + self.centre)), -1, 1)
        return replace(geometry, vehicle=replace(car, lock=car.lock * self.scale / other.scale, centre=float(centre)))


def _span(logged: Array) -> tuple[float, float]:
    """The lowest and the highest value, ignoring a few distant outliers."""
    few = max(1, len(logged) // 200)
    near = logged[np.abs(logged) <= OVERSHOOT]
    if len(logged) - len(near) > min(few, len(near)):
        low, high = np.quantile(logged, [0.02, 0.98])
        far = np.abs(logged - (low + high) / 2) > 3 * (high - low)
        near = logged[~far] if far.sum() <= few < len(logged) - 1 else logged
    return float(near.min()), float(near.max())


def full_lock(logged: Array, centre: float) -> float:
    """Estimate full lock in the log's units, as a round number that covers the steering on both sides of `centre`."""
    reach = np.abs(np.array(_span(logged)) - centre).max() / OVERSHOOT
    return 1.0 if reach <= 1 and not centre else float(_FULL_LOCKS[_FULL_LOCKS[:-1].searchsorted(reach)])


def _zero_is_straight(logged: Array, layout: Layout) -> bool:
    """Whether the layout or the values show, without the pictures, that a logged 0 means straight ahead."""
    low, high = _span(logged)
    if layout.sign or low < 0:
        return low < 20  # some logs put a servo's degrees into a layout that was meant for other units
    often_zero = np.mean(logged == 0) > 0.25 > 5 * np.mean(logged == 0.5)
    return high <= OVERSHOOT and (len(logged) < ONE_BEND or low == high or 3 * low < high < 0.5 or bool(often_zero))


def _seen_centre(logged: Array, seen: float, sureness: float) -> float | None:
    """Round the centre that calibration found (`seen`) to a usual value, if one is close enough.

    The remainder is the car's trim, which the geometry keeps. If no usual value is close, `seen` itself is used. The
    result is None if the log is too short, and the calibration too unsure, to rely on that.
    """
    low, high = _span(logged)
    half = (high - low) / 2
    usual = float(USUAL_CENTRES[np.abs(USUAL_CENTRES - seen).argmin()])
    if low < -half / 4 or abs(seen) < half / 2:
        return 0
    if abs(seen - usual) < half * np.clip(np.sqrt(1 - sureness**2) / 2, 0.04, 0.25):
        return usual
    return round(seen, 2 - int(np.log10(half) // 1)) if len(logged) >= _SEVERAL_BENDS or sureness > 0.99 else None


def trial_units(logged: Array, layout: Layout, given: ImportOptions) -> Units:
    """Choose provisional units, so that the recording can be calibrated. `settle` then corrects them."""
    low, high = _span(logged)
    signed = low <= 0 or high <= OVERSHOOT or _zero_is_straight(logged, layout)
    centre = given.steering_centre
    if centre is None:
        centre = 0.0 if signed else (low + high) / 2
    return Units(centre, given.steering_scale or (layout.sign or 1) / (layout.full_lock or full_lock(logged, centre)))


def settle(
    logged: Array, layout: Layout, given: ImportOptions, trial: Units, geometry: Geometry, say: Callable[[str], None]
) -> Units:
    """Choose the final units, and report them through `say`.

    The user's options come first, then what calibration found in the pictures, and then the layout's convention.
    """
    centre = given.steering_centre
    sign = layout.sign
    calibrated = "steering" not in geometry.guessed
    span = "the steering runs from {:g} to {:g}, and the pictures do not tell".format(*_span(logged))
    if calibrated:
        sign = 1 if geometry.vehicle.lock * trial.scale > 0 else -1
        seen = geometry.vehicle.centre / trial.scale + trial.centre
        centre = _seen_centre(logged, seen, geometry.sureness or 0) if centre is None else centre
    if centre is None and not _zero_is_straight(logged, layout):
        both = " and --steering-scale" if given.steering_scale is None and logged.max() > OVERSHOOT else ""
        raise InputError(f"{span} which value is straight ahead; use `import` with --steering-centre{both}")
    lock = (layout.full_lock if not centre else None) or full_lock(logged, centre or 0)
    if not (sign or given.steering_scale or lock <= 1):
        raise InputError(
            f"{span} which side is right; use `import` with --steering-scale {1 / lock:g}, or {-1 / lock:g} if the "
            "higher values steer left"
        )
    units = Units(centre or 0, given.steering_scale or (sign or 1) / lock)
    beyond = int((np.abs(units.steering(logged)) > OVERSHOOT).sum())
    if beyond > 0.8 * len(logged) > 3:
        raise InputError(
            f"{span.partition(', and')[0]}, so (value − {units.centre:g}) × {units.scale:g} is nearly all beyond ±1; "
            "use `import` with another --steering-centre and --steering-scale, or with neither"
        )
    if not (calibrated or sign or given.steering_scale) and np.ptp(logged):
        say("The pictures do not tell which side is right, so positive was assumed; --steering-scale -1 swaps sides.")
    if units != (0, 1):
        automatic = given.steering_scale is None and given.steering_centre is None
        by = ", as the pictures show" if calibrated and automatic else ""
        clipped = f" {beyond} values beyond that were clipped." if beyond else ""
        right = "higher" if units.scale > 0 else "lower"
        say(
            f"In the log {units.centre:g} is straight ahead and {right} is right{by}. "
            f"A logged {units.centre + 1 / units.scale:.4g} has become 1, which is full right.{clipped}"
        )
    return units
