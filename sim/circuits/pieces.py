"""Finds the one road in a file that holds several lines. Lines are joined only where they meet, never across a gap."""

from collections.abc import Sequence

import numpy as np

from sim.arrays import Array
from sim.circuits.centreline import Centreline, distances
from sim.errors import InputError

GAP_M, GAP_STEPS = 50.0, 8  # a step in a log is a gap if it is longer than both GAP_M and GAP_STEPS usual steps
STRAIGHT_ON = 0.35  # radians; a long step that the road enters and leaves within this angle is only a straight
SHARPEST_JOINT = 2.4  # radians; a line that leaves a joint more sharply doubles back
_MEETING_M = {True: 15.0, False: 1.0}  # how near two ends must be, in a GPS log and on a map
_COURSE_M = 20.0  # the direction at a line's end is measured over this distance
_MOST_GAPS = 1000


def _outward(line: Array) -> complex:
    """The direction in which a line arrives at its last point."""
    back = line[-1:-1000:-1]
    return complex(back[0] - np.interp(_COURSE_M, distances(back), back))


def _turn(arriving: complex, leaving: Array | complex) -> Array:
    return np.abs(np.angle(leaving * np.conj(arriving)))


def split_at_gaps(line: Array) -> list[Array]:
    """Cut a GPS log where the receiver was paused, lost its signal, or gave a wild fix."""
    steps = np.diff(line)
    if len(steps) < 30:  # there are too few steps to know the usual length
        return [line]
    long = np.flatnonzero(np.abs(steps) > max(GAP_M, GAP_STEPS * np.quantile(np.abs(steps), 0.9)))
    if len(long) > _MOST_GAPS:
        raise InputError(f"the points jump more than {_MOST_GAPS:,} times, so they are not in the order of a drive")

    def is_gap(at: int) -> bool:
        courses = np.array([_outward(line[: at + 1]), -_outward(line[:at:-1])])
        return bool((courses == 0).any() or _turn(steps[at], courses).max() > STRAIGHT_ON)

    return np.split(line, [at + 1 for at in long.tolist() if is_gap(at)])


def _joined(lines: list[Array], avoided: Sequence[bool], traced: bool) -> Array:
    """Extend the longest line with the lines that continue from its ends. At a fork, take the line that turns least."""
    first = int(np.argmax([distances(line)[-1] for line in lines]))
    near_m = max(_MEETING_M[traced], 2 * traced * float(np.median(np.abs(np.diff(lines[first])))))
    ways = [way for line in lines for way in (line, line[::-1])]  # each line, entered from either end
    starts, courses = np.array([way[0] for way in ways]), np.array([-_outward(way[::-1]) for way in ways])
    whole = lines[first]
    free = ~np.repeat(avoided, 2)
    free[2 * first : 2 * first + 2] = False
    for _ in ("forward", "back"):
        while abs(whole[-1] - whole[0]) > near_m:
            turns = np.where(free & (np.abs(starts - whole[-1]) <= near_m), _turn(_outward(whole), courses), np.inf)
            if turns[best := int(turns.argmin())] > SHARPEST_JOINT:
                break
            whole = np.concatenate([whole, ways[best]])
            free[[best, best ^ 1]] = False  # the line is now used, in both directions
        whole = whole[::-1]
    return whole


def longest_road(groups: Sequence[Sequence[Array]], traced: bool, avoided: Sequence[bool] = ()) -> Centreline:
    """Join the lines within each group, and return the longest road that results.

    `avoided` marks the lines of the first group that are never joined on to another line.
    """
    roads, total_m = [], 0.0
    for group in groups:
        kept = [index for index, line in enumerate(group) if len(line) > 1]
        if kept:
            roads.append(_joined([group[i] for i in kept], [bool(avoided) and avoided[i] for i in kept], traced))
            total_m += sum(distances(group[i])[-1] for i in kept)
    if not roads:
        raise InputError("it has no line of two points or more")
    road = max(roads, key=lambda each: distances(each)[-1])
    left_m = total_m - distances(road)[-1]
    note = f"The file has separate lines. The longest road was taken, and {left_m:,.0f} m of others were left out."
    return Centreline(road, traced=traced, notes=(note,) if left_m > 1 else ())
