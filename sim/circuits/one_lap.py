"""Finds the part of a line that is to be driven: one lap of a session, or one way of a drive there and back."""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array, evenly_spaced
from sim.circuits.centreline import distances

CLOSING_M = 15.0  # a line has done a lap when it comes back this close to a point, and continues the same way
# Two parts of a line that are this close are the same road. The key says whether the line was traced or surveyed.
OVERLAP_M = {True: 8.0, False: 2.0}
SPUR_M = 25.0  # a line doubles back if it runs over itself for this far
_THINNED_M = 8.0  # points closer than this are skipped, because a GPS receiver that stands still draws a scribble
_STEP_M = 2.0
_AHEAD = np.array([15, 30])  # after these numbers of steps, a second pass must still be beside the first
_TRIED = 300  # the most starting points that are tried
_LAPS_COMPARED = 12  # about this many laps are compared
_RETURNING_SHARE = 0.25  # in a session of several laps, the line returns to at least this share of the starting points


class Route(NamedTuple):
    rows: slice  # the points to drive
    closed: bool
    note: str = ""


class _Path:
    """A line that is resampled at even steps, without the scribbles of a receiver that stood still."""

    def __init__(self, points: Array) -> None:
        kept, last = [0], complex(points[0])
        for index, point in enumerate(points.tolist()):
            if abs(point - last) >= _THINNED_M or index == len(points) - 1:
                kept.append(index)
                last = point
        self.points = points
        self.kept = np.array(kept)
        self.along = distances(points[kept])
        self.line = np.interp(np.arange(0, self.along[-1] + _STEP_M, _STEP_M), self.along, points[kept])
        self.course = self.at(np.arange(len(self.line)) + _AHEAD[0]) - self.at(np.arange(len(self.line)) - 1)

    def at(self, steps: Array) -> Array:
        return self.line[steps.clip(0, len(self.line) - 1)]

    def point_at(self, step: int) -> int:
        """The index of the first point that is at this step or beyond it."""
        return int(np.ceil(np.interp(step * _STEP_M, self.along, self.kept) - 1e-6))

    def return_to(self, start: int) -> int | None:
        """The step at which the line next passes the step `start` in the same direction, or None if it never does."""
        gap = np.abs(self.line[start:] - self.line[start])
        near = start + np.flatnonzero((np.maximum.accumulate(gap) > 1.5 * CLOSING_M) & (gap < CLOSING_M))
        # A line that only crosses itself, as a figure of eight does, then continues in a different direction.
        later = near[:, None] + _AHEAD
        goes_on = (np.abs(self.at(later) - self.at(start + _AHEAD)) < 2 * CLOSING_M) | (later >= len(self.line))
        again = near[goes_on.all(axis=1) & ((self.course[near] * np.conj(self.course[start])).real > 0)]
        if not again.size:
            return None
        return int(again[0] + gap[again[0] - start :][: round(3 * CLOSING_M / _STEP_M)].argmin())

    def lap(self, start: int, stop: int) -> slice:
        """The points from step `start` to step `stop`, without any at the end that pass the first point again."""
        first, low, high = self.point_at(start), self.point_at(stop - 8), self.point_at(stop + 8) + 1
        beyond = ((self.points[low:high] - self.points[first]) * np.conj(self.course[start])).real
        passed = np.flatnonzero(beyond > -0.6 * abs(self.course[start]))
        return slice(first, low + int(passed[0]) if passed.size else high)


def _passes(path: _Path, laps: list[tuple[int, int]]) -> Array:
    """For each lap, the number of the whole line's steps that lie near the lap's least used part."""
    from scipy.spatial import KDTree

    tree = KDTree(flat := path.line.view(float).reshape(-1, 2))
    near = (tree.query_ball_point(flat[start:stop:8], CLOSING_M, return_length=True) for start, stop in laps)
    return np.array([np.quantile(counts, 0.02) for counts in near])


def _repeated_lap(path: _Path) -> tuple[int, int] | None:
    """The steps at which one typical lap begins and ends, or None if the line does not go round a lap."""
    starts = evenly_spaced(np.unique(np.rint(path.along[:-1] / _STEP_M).astype(int)), _TRIED).tolist()
    laps = {start: stop for start in starts if (stop := path.return_to(start))}
    if 0 in laps and len(laps) < _RETURNING_SHARE * len(starts):
        return 0, laps[0]
    if not laps or max(laps.values()) - min(laps) < 0.3 * len(path.line):  # a long road may go round one block
        return None
    usual = np.quantile([stop - start for start, stop in laps.items()], 0.5, method="lower")
    typical = [(start, stop) for start, stop in laps.items() if abs(stop - start - usual) <= 0.05 * usual]
    # A line that starts on the track keeps its start. Otherwise the middle lap is furthest from any way to the paddock.
    tried = [typical[0 if typical[0][0] == 0 else len(typical) // 2], *typical[:: len(typical) // _LAPS_COMPARED + 1]]
    # Skip a lap through the pits. Such a lap has a part that few other laps pass through.
    passes = _passes(path, tried)
    return tried[int(np.argmax(passes > 0.75 * passes.max()))]


def _ends_meet(points: Array) -> bool:
    """Whether the line ends close enough to its start to count as a lap."""
    steps = np.abs(np.diff(points))
    gap = abs(points[-1] - points[0])
    if len(points) < 3 or gap < 1:
        return len(points) > 3
    joints = np.diff(np.roll(points, 2)[:4])  # a line is not a lap if it would have to double back to close
    one_more_step = gap < 1.5 * min(np.quantile(steps, 0.9), steps.sum() / 15)
    doubles_back = np.abs(np.angle(joints[1:] * np.conj(joints[:-1]))).max() >= 2.4
    return bool((one_more_step and not doubles_back) or gap < min(2 * CLOSING_M, steps.sum() / 4))


def _without_spur(path: _Path, near_m: float) -> slice | None:
    """The loop of a line that follows a spur out to the loop and back. Returns None without both a spur and a loop."""
    from scipy.spatial import KDTree  # imported here because it loads slowly, and generated tracks do not need it

    half = len(path.line) // 2
    flat = path.line.view(float).reshape(-1, 2)
    out, back = flat[:half], flat[: half - 1 : -1]
    shared = [int(np.argmax(np.asarray(KDTree(b).query(a)[0]) > near_m)) for a, b in ((out, back), (back, out))]
    if min(shared) * _STEP_M < SPUR_M or (len(flat) - sum(shared)) * _STEP_M < 4 * SPUR_M:
        return None
    return slice(path.point_at(shared[0]), path.point_at(len(flat) - shared[1]))


def _longest_leg(path: _Path, near_m: float) -> slice | None:
    """The longest part between the places where a line turns round, or None if the line never turns round."""
    steps = np.arange(len(path.line))
    reach = round(SPUR_M / _STEP_M)
    apart = np.maximum(*(np.abs(path.at(steps + way) - path.at(steps - way)) for way in (reach, reach // 2)))
    if not (turning := reach + np.flatnonzero(apart[reach:-reach] < near_m)).size:
        return None
    turns = [int(run[apart[run].argmin()]) for run in np.split(turning, np.flatnonzero(np.diff(turning) > reach) + 1)]
    ends = [0, *turns, len(steps)]
    leg = int(np.diff(ends).argmax())
    return slice(path.point_at(ends[leg] - 1), path.point_at(ends[leg + 1] - 1) + 1)


def find_route(points: Array, traced: bool) -> Route:
    """Choose the points to drive, and decide whether they form a lap. `traced` points may be several metres out."""
    path = _Path(points)
    if lap := _repeated_lap(path):
        laps = len(path.line) / (lap[1] - lap[0])
        note = "The line is longer than one lap, so one lap was taken." if laps > 1.1 else ""
        return Route(path.lap(*lap), True, note)
    spur = _without_spur(path, OVERLAP_M[traced])
    if spur and len(points[spur]) > 3 and not _longest_leg(_Path(points[spur]), OVERLAP_M[traced]):
        return Route(spur, True, "The way out to the lap and back from it was left out.")
    if leg := _longest_leg(path, OVERLAP_M[traced]):
        return Route(leg, False, "The line turns back on itself, so its longest way in one direction was taken.")
    closed = _ends_meet(points)
    return Route(slice(len(points) - int(closed and abs(points[-1] - points[0]) < 1)), closed)
