"""A log's clock, in whatever unit, as seconds; and from it the rate and the breaks in the driving."""

import numpy as np

from sim.arrays import Array

POSSIBLE_STEPS_S = (1 / 125, 1.0)  # less than a factor of 1,000 apart, so a step tells its own unit
GAP_S = 0.5
_EPOCH_S = (1.2e9, 2.5e9)  # since 1970, from 2008 to 2049
_TICKS = (1e17, 7e17)  # Windows and .NET count tenths of a microsecond, from the year 1601 or 1


def usual_step(times: Array) -> float:
    """The usual one. A coarse clock has just two or three, whose mean undoes its rounding."""
    steps = np.diff(times)
    if 2 * np.isfinite(steps).sum() <= len(steps) or not len(steps):
        return np.nan
    middle = np.nanmedian(steps)
    near = steps[np.abs(steps - middle) <= np.abs(middle) / 2]
    return float(near.mean() if 0 < len(np.unique((near / (middle or 1)).round(2))) <= 3 else middle)


def is_possible(step_s: float) -> bool:
    return POSSIBLE_STEPS_S[0] <= round(step_s, 6) <= POSSIBLE_STEPS_S[1]


def in_order(times: Array) -> Array:
    """The rows in the order of their times, if they are newest first or shuffled, and it is a clock at all."""
    steps, order = np.diff(times[np.isfinite(times)]), np.argsort(times, kind="stable")
    disordered = (steps < 0).sum() > (steps > 0).sum() / 2
    return order if disordered and is_possible(usual_step(in_seconds(times[order])[0])) else np.arange(len(times))


def in_seconds(times: Array) -> tuple[Array, float]:
    """The times, and their unit. If no unit makes that a possible one, the likeliest unit is taken."""
    if usual_step(times) == 0 and len(ticks := np.flatnonzero(np.diff(times) > 0) + 1) > 1:  # it counts whole seconds
        rows, pace = np.arange(len(times)), np.median(np.diff(times[ticks]) / np.diff(ticks))
        times = np.interp(rows, ticks, times[ticks] - pace * ticks) + pace * rows
    if not (step := usual_step(times)) > 0:
        return times, 1
    size = float(np.nanmedian(times))
    dated = [10.0**-power for power in range(10) if _EPOCH_S[0] < size / 10**power < _EPOCH_S[1]]
    dated += [1e-7] * (_TICKS[0] < size < _TICKS[1]) + [86400.0] * (4e4 < size < 6e4 and step < 1e-5)
    # A clock that counts from the car's start can only look like a date in a coarser unit.
    units = [*dated, *(unit for unit in (1, 1e-3, 1e-6, 1e-9) if not dated or unit < dated[0])]
    unit = next((unit for unit in units if is_possible(step * unit)), units[0] if dated or step < 1 else 1e-3)
    return times * unit, unit


def gaps(times: Array, step_s: float) -> Array:
    """Whether the driving broke off between each frame and the next."""
    steps = np.diff(times)
    return ((steps < 0) | (steps > max(GAP_S, 4 * step_s))) & (step_s > 0)


def untrimmed(times: Array) -> tuple[Array, bool]:
    """Seconds since 1970 that were written without their point lose their last zeros. Puts them back, if any did."""
    known = times[times > 0]
    usual = np.quantile(known, 0.9, method="lower") if known.size else 1
    if usual < 10 * _EPOCH_S[0] or not _EPOCH_S[0] < usual / 10 ** (int(np.log10(usual)) - 9) < _EPOCH_S[1]:
        return times, False
    padded = times * 10 ** np.rint(np.log10(usual / np.where(times > 0, times, np.nan)))
    trimmed = (padded != times) & (np.abs(padded / usual - 1) < 1e-3)
    return np.where(trimmed, padded, times), bool(trimmed.any())
