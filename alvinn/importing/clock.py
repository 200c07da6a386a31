"""Converts a log's times to seconds, whatever their unit, and finds the frame interval and the breaks in driving."""

import numpy as np

from sim.arrays import Array

POSSIBLE_STEPS_S = (1 / 125, 1.0)  # the limits are less than 1,000 times apart, so a step's size gives its unit
GAP_S = 0.5  # a longer pause can be a break in the driving
_EPOCH_S = (1.2e9, 2.5e9)  # seconds since 1970, for the years 2008 to 2049
_TICKS = (1e17, 7e17)  # Windows and .NET count tenths of a microsecond, from the year 1601 or 1


def usual_step(times: Array) -> float:
    """The usual time from one row to the next, or NaN if at least half of the steps are unknown.

    This is normally the median step. A coarse clock rounds the true step to just two or three different values, and
    then their mean is used, because the mean undoes the rounding.
    """
    steps = np.diff(times)
    if 2 * np.isfinite(steps).sum() <= len(steps) or not len(steps):
        return np.nan
    middle = np.nanmedian(steps)
    near = steps[np.abs(steps - middle) <= np.abs(middle) / 2]
    return float(near.mean() if 0 < len(np.unique((near / (middle or 1)).round(2))) <= 3 else middle)


def is_possible(step_s: float) -> bool:
    return POSSIBLE_STEPS_S[0] <= round(step_s, 6) <= POSSIBLE_STEPS_S[1]


def in_order(times: Array) -> Array:
    """The indices that sort the rows by time, if the rows are newest first or shuffled.

    Otherwise the rows keep their order. They also keep it if the sorted times do not look like a clock.
    """
    steps, order = np.diff(times[np.isfinite(times)]), np.argsort(times, kind="stable")
    disordered = (steps < 0).sum() > (steps > 0).sum() / 2
    return order if disordered and is_possible(usual_step(in_seconds(times[order])[0])) else np.arange(len(times))


def in_seconds(times: Array) -> tuple[Array, float]:
    """Return the times in seconds, and the length of the log's own time unit in seconds.

    The unit is the first one that gives a possible frame interval. If none does, the likeliest unit is used.
    """
    if usual_step(times) == 0 and len(ticks := np.flatnonzero(np.diff(times) > 0) + 1) > 1:
        # The clock counts whole seconds, so many rows share one time. Interpolate between its ticks.
        rows = np.arange(len(times))
        per_row = np.median(np.diff(times[ticks]) / np.diff(ticks))
        times = np.interp(rows, ticks, times[ticks] - per_row * ticks) + per_row * rows
    if not (step := usual_step(times)) > 0:
        return times, 1
    size = float(np.nanmedian(times))
    # These are the units in which the times would be a recent date.
    dated = [10.0**-power for power in range(10) if _EPOCH_S[0] < size / 10**power < _EPOCH_S[1]]
    if _TICKS[0] < size < _TICKS[1]:
        dated.append(1e-7)
    if 4e4 < size < 6e4 and step < 1e-5:  # days, as a spreadsheet counts them
        dated.append(86400.0)
    # A clock that counts from the car's start may look like a date by chance, but only in a unit that is coarser than
    # its true one. So the finer units are tried too.
    units = [*dated, *(unit for unit in (1, 1e-3, 1e-6, 1e-9) if not dated or unit < dated[0])]
    unit = next((unit for unit in units if is_possible(step * unit)), units[0] if dated or step < 1 else 1e-3)
    return times * unit, unit


def gaps(times: Array, step_s: float) -> Array:
    """For each frame but the last, whether there is a break in the driving before the next frame."""
    steps = np.diff(times)
    return ((steps < 0) | (steps > max(GAP_S, 4 * step_s))) & (step_s > 0)


def untrimmed(times: Array) -> tuple[Array, bool]:
    """Restore the trailing zeros of timestamps, and say whether any were missing.

    If seconds since 1970 are written with the decimal point removed, a time such as 1500000000.50 loses its last zero
    and looks ten times too small.
    """
    known = times[times > 0]
    usual = np.quantile(known, 0.9, method="lower") if known.size else 1
    if usual < 10 * _EPOCH_S[0] or not _EPOCH_S[0] < usual / 10 ** (int(np.log10(usual)) - 9) < _EPOCH_S[1]:
        return times, False
    padded = times * 10 ** np.rint(np.log10(usual / np.where(times > 0, times, np.nan)))
    trimmed = (padded != times) & (np.abs(padded / usual - 1) < 1e-3)
    return np.where(trimmed, padded, times), bool(trimmed.any())
