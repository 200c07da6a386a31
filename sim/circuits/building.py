"""Turns a user's points, however noisy or uneven, into a track that can be driven.

Most functions here pass `rows`, a complex array. Its first row holds the points, and any further rows hold values that
go with the points, such as the widths.
"""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from sim.arrays import Array
from sim.car import Car
from sim.circuits.centreline import Centreline, distances
from sim.circuits.files import from_array, read_centreline
from sim.circuits.one_lap import find_route
from sim.defaults import TRACKS
from sim.errors import InputError, check_range
from sim.track import RUN_OUT_M, SAMPLE_M, Track, in_the_open

LENGTHS_M = (100.0, 30_000.0)
MAX_SPAN_M = 7000.0
MAX_TRACE_M = 1_000_000.0  # the longest line that is read, since a log may hold many laps
WIDTHS_M = (2.0, 40.0)
MODEL_WIDTH_M = 3.0  # a narrower track is taken for a scale model when a car does not fit it
SMOOTHING_M = 3.0 * 1.3 ** np.arange(10)  # each is applied in turn, until the line stops wiggling
# Noise shows as bends that reverse sooner than a road's bends do. Smoothing the curvature over WIGGLE_M removes them.
# A line has stopped wiggling when the median of the curvature so removed is under WIGGLE, in 1/m.
WIGGLE, WIGGLE_M = 0.0004, 15.0
# A kink is opened out to this radius. Noise leaves kinks in hairpins, and maps have them at street corners.
EASED_M = 9.0
FEW_POINTS = 20  # a line with no more points than this is a sketch, and not a survey
# A point that turns by more than CORNER radians is a corner. A step over STRAIGHT_M beside a corner is a straight.
CORNER, STRAIGHT_M = 1.0, 40.0
SURVEYED_M = 0.1  # a line with widths and less noise than this is taken as it is

TrackLike = str | os.PathLike[str] | Track | ArrayLike


def _resampled(rows: Array, closed: bool, step_m: float) -> Array:
    """Resample `rows` at even steps of about `step_m`. A closed line does not repeat its first point."""
    rows = np.column_stack([rows, rows[:, 0]]) if closed else rows
    along = distances(rows[0])
    at = np.linspace(0, along[-1], max(round(along[-1] / step_m), 8) + 1)
    return np.array([np.interp(at[:-1] if closed else at, along, row) for row in rows])


def _smoothed(rows: Array, closed: bool, samples: float) -> Array:
    """Smooth with a Gaussian filter, without shrinking the bends.

    The part that the filter removed is itself filtered, and then added back. This is Tukey's twicing.
    """
    pad = round(8 * samples)
    padded = (
        np.pad(rows, ((0, 0), (pad, pad)), "wrap")
        if closed
        else np.pad(rows, ((0, 0), (pad, pad)), "reflect", reflect_type="odd")
    )
    once = gaussian_filter1d(padded, samples)
    return (2 * once - gaussian_filter1d(once, samples))[:, pad:-pad]


def _heading(points: Array, closed: bool) -> tuple[Array, Array]:
    """The heading and the curvature at each of a line's evenly spaced points."""
    chords = np.diff(np.pad(points, 1, "wrap") if closed else np.pad(points, 1, "reflect", reflect_type="odd"))
    angles = np.unwrap(np.angle(chords))
    return (angles[1:] + angles[:-1]) / 2, np.diff(angles) / np.median(np.abs(chords))


def _with_straights(rows: Array, closed: bool) -> Array:
    """Add points along each long step that starts or ends at a corner, because such a step is a straight."""
    ring = np.pad(rows, ((0, 0), (0, int(closed))), "wrap")
    steps = np.diff(ring[0])
    corner = np.abs(np.angle(steps / np.roll(steps, 1))) > CORNER  # whether each step starts at a corner
    corner[0] &= closed
    parts = np.where((corner | np.roll(corner, -1)) & (np.abs(steps) > STRAIGHT_M), np.abs(steps) // 10, 1).astype(int)
    at = np.append(
        np.repeat(np.arange(len(steps)), parts) + np.concatenate([np.arange(n) / n for n in parts]), len(steps)
    )
    return np.array([np.interp(at[:-1] if closed else at, np.arange(ring.shape[1]), row) for row in ring])


def _curve(rows: Array, closed: bool) -> Array:
    """Interpolate a curve through the points, and sample it every metre.

    Akima's method keeps a long straight straight, where a cubic spline would bulge.
    """
    from scipy.interpolate import Akima1DInterpolator  # loads slowly, and generated tracks do not need it

    ends = 3 * closed
    rows = np.pad(rows, ((0, 0), (ends, ends + closed)), "wrap")
    along = distances(rows[0])
    at = np.linspace(along[ends], along[-1 - ends], round(along[-1 - ends] - along[ends]), endpoint=False)
    x, y = Akima1DInterpolator(along, np.array([rows[0].real, rows[0].imag]), axis=1, method="makima")(at)
    return np.array([x + 1j * y, *(np.interp(at, along, row) for row in rows[1:])])


def _noise(points: Array) -> float:
    """Estimate the noise in the points, in metres.

    Each point lies some way off the chord between its neighbours. A bend changes that distance only slowly, so quick
    changes are noise.
    """
    chords = points[2:] - points[:-2]
    off = ((points[1:-1] - points[:-2]) * np.conj(chords)).imag / (np.abs(chords) + 1e-9)
    return float(np.median(np.abs(np.diff(off)))) / 1.5 if len(points) > FEW_POINTS else 0.0


def _denoised(rows: Array, closed: bool, noise_m: float) -> Array:
    """Smooth the line until it stops wiggling, or until smoothing would move it further than its noise explains."""
    rows = np.vstack([rows, rows[0]])  # the last row remembers where each point was
    for metres in SMOOTHING_M:
        smooth = np.vstack([_smoothed(rows[:-1], closed, metres), rows[-1]])
        if metres > SMOOTHING_M[0]:
            # Smooth tight bends less, because wide smoothing would pinch them into corners.
            heading, curvature = _heading(smooth[0], closed)
            bend = np.abs(gaussian_filter1d(curvature, metres, mode="wrap"))
            smooth += (rows - smooth) * gaussian_filter1d((3 * bend * metres - 0.5).clip(0, 1), metres, mode="wrap")
            if np.median(np.abs(((smooth[0] - rows[-1]) * np.exp(-1j * heading)).imag)) > noise_m:
                break
        rows = _resampled(smooth, closed, 1.0)
        curvature = _heading(rows[0], closed)[1]
        if np.median(np.abs(curvature - _smoothed(curvature[None], closed, WIGGLE_M)[0])) < WIGGLE:
            break
    return rows[:-1]


def _eased(rows: Array, closed: bool, radius_m: float) -> Array:
    """Open out the bends that are tighter than `radius_m`, by sharing their turning with the road before and after."""
    mode: Any = "wrap" if closed else "nearest"
    for _ in range(60):
        if distances(rows[0])[-1] < LENGTHS_M[0] / 2:
            raise InputError(f"the track is too small and twisty for bends with a radius of {radius_m:.0f} m")
        curvature = _heading(rows[0], closed)[1]
        if np.abs(curvature).max() * radius_m < 1:
            break
        excess = curvature - curvature.clip(-0.9 / radius_m, 0.9 / radius_m)
        turn = np.cumsum(gaussian_filter1d(excess, radius_m, mode=mode) - excess)
        steps = np.gradient(rows[0]) * (np.exp(1j * (turn - np.median(turn))) - 1)
        moved = np.cumsum(steps - steps.mean())
        rows[0] += moved - gaussian_filter1d(moved, 4 * radius_m, mode=mode)  # the rest of the line stays where it is
        rows = _resampled(_smoothed(rows, closed, 2.0), closed, 1.0)
    return rows


def _to_enlarge(size: float, wanted: float) -> str:
    """Advice, to end an error message, on the scale that brings `size` up to `wanted`. It is empty if no scale does."""
    factor = next((each for each in (2, 5, 10, 20, 50, 100) if size * each >= wanted), None)
    return f"; if it is a scale model, enlarge it with --track-scale {factor}" if factor else ""


def _check_widths(widths: Array) -> None:
    total = widths.sum(axis=0)
    if (wrong := np.flatnonzero((total < WIDTHS_M[0]) | (total > WIDTHS_M[1]))).size:
        hint = _to_enlarge(total.min(), 10) if total.max() < MODEL_WIDTH_M else ""
        raise InputError(
            f"the track is {total[wrong[0]]:.3g} m wide at point {wrong[0] + 1}, but must be {WIDTHS_M[0]:g} to "
            f"{WIDTHS_M[1]:g} m wide{hint}"
        )


def _check_length(metres: float, least: float, most: float) -> None:
    if not least <= metres <= most:
        hint = _to_enlarge(metres, 300) or "; x and y are metres, and degrees need a header of lat,lon"
        raise InputError(
            f"the track is {metres:,.0f} m long, but must be {LENGTHS_M[0]:g} m to {LENGTHS_M[1] / 1000:g} km"
            + (hint if metres < least else "")
        )


def _check_span(points: Array) -> None:
    if (span := max(np.ptp(points.real), np.ptp(points.imag))) > MAX_SPAN_M:
        far = points[np.abs(points - np.median(points.real) - 1j * np.median(points.imag)).argmax()] - points[0]
        raise InputError(
            f"the track is {span / 1000:.1f} km across, out to x {far.real:+,.0f} m and y {-far.imag:+,.0f} m from its "
            f"start; the limit is {MAX_SPAN_M / 1000:g} km"
        )


def _driven_part(line: Centreline, reverse: bool) -> tuple[Array, bool, tuple[str, ...]]:
    """The part of the line to drive. Returns its `rows`, whether they form a lap, and notes on what was left out."""
    points = np.conj(line.points - line.points[0])  # the world's y is to the right
    rows = np.array([points, *(() if line.widths is None else line.widths)])
    rows = rows[:, np.abs(np.diff(points, prepend=np.inf)) > 1e-3]
    if line.widths is not None:
        _check_widths(line.widths)
    if (length := distances(rows[0])[-1]) > MAX_TRACE_M:
        _check_span(points)
    _check_length(length, 0.9 * LENGTHS_M[0], MAX_TRACE_M)
    route = find_route(rows[0], line.traced)
    rows = rows[:, route.rows]
    _check_span(rows[0])
    _check_length(distances(rows[0])[-1], 20.0, 3 * LENGTHS_M[1])  # noise makes a line seem longer
    if reverse:  # a lap keeps its start, and the left edge becomes the right one
        rows = np.roll(rows[[0, 2, 1][: len(rows)], ::-1], int(route.closed), axis=1)
    return rows, route.closed, (*line.notes, *filter(None, [route.note]))


def fit_track(line: Centreline, name: str, tightest_m: float = 0.0, reverse: bool = False) -> Track:
    """Make a smooth track from a centreline. If `tightest_m` is given, bends are opened out toward that radius."""
    rows, closed, notes = _driven_part(line, reverse)
    noise_m = _noise(rows[0])
    rows = _denoised(_curve(_with_straights(rows, closed), closed), closed, noise_m)
    _check_length(rows.shape[1], *LENGTHS_M)
    if line.widths is None or noise_m > SURVEYED_M or tightest_m or len(line.points) <= FEW_POINTS:
        rows = _eased(rows, closed, max(tightest_m, EASED_M))
    if line.widths is not None:
        right, left = gaussian_filter1d(rows[1:].real, 5.0, mode="wrap" if closed else "nearest")
        aside = gaussian_filter1d((right - left) / 2, 10.0, mode="wrap" if closed else "nearest")
        rows = np.array([rows[0] + 1j * np.exp(1j * _heading(rows[0], closed)[0]) * aside, (right + left) / 2])
    rows = _smoothed(_resampled(rows, closed, SAMPLE_M), closed, 2 / SAMPLE_M)
    if not closed:
        beyond = np.repeat(rows[:, -1:], round(RUN_OUT_M / SAMPLE_M), axis=1)
        beyond[0] += (rows[0, -1] - rows[0, -2]) * np.arange(1, beyond.shape[1] + 1)
        rows = np.column_stack([rows, beyond])
    half_width = None if line.widths is None else rows[1].real
    position = in_the_open(rows[0])
    kind = np.zeros(len(rows[0]), int)
    return Track(position, *_heading(rows[0], closed), kind, half_width, closed, name, line.circuit_only, notes)


def _scaled(line: Centreline, scale: float | None) -> Centreline:
    if scale is None and line.scale != 1:
        note = f"The track is a scale model, so it was made {line.scale:g} times as large; --track-scale changes that."
        line = line._replace(notes=(*line.notes, note))
    factor = scale or line.scale
    widths = line.widths if line.widths is None or line.circuit_only else line.widths * factor
    return line._replace(points=line.points * factor, widths=widths)


def load_track(track: TrackLike, scale: float | None = None, reverse: bool = False) -> Track:
    """Load a built-in track by name, a track file, or an array of x and y. `scale` multiplies the track's size.

    A track from a file is named after the file.
    """
    if isinstance(track, Track):
        if scale is not None or reverse:
            raise InputError("a track can be scaled or reversed only as it is loaded, and this one is loaded already")
        return track
    check_range("the track's scale", 1 if scale is None else scale, 0.001, 1000)
    if not isinstance(track, str | os.PathLike):
        return fit_track(_scaled(from_array(track), scale), "track", reverse=reverse)
    path = Path(str(files("sim") / "tracks" / f"{track}.csv") if track in TRACKS else track)
    if not path.is_file():
        raise InputError(f"unknown track '{track}': choose from {', '.join(TRACKS)}, or name a file that exists")
    try:
        return fit_track(_scaled(read_centreline(path), scale), path.stem, reverse=reverse)
    except InputError as error:
        raise InputError(f"{track}: {error}") from error


def fits(track: Track, car: Car) -> bool:
    """Whether the car can turn tightly enough for every bend of the track."""
    return bool(np.abs(track.curvature).max() <= car.lock)


def check_fit(track: Track, car: Car) -> None:
    if not fits(track, car):
        at = int(np.abs(track.curvature).argmax())
        where = np.conj(track.position[at] - track.position[0])
        narrow = track.half_width is not None and 2 * track.half_width.max() < MODEL_WIDTH_M
        model = "the track looks like a scale model, so enlarge it: --track-scale 10 is right for a 1:10 model"
        raise InputError(
            f"{track.name} is too tight for the {car.name}: {at * SAMPLE_M:,.0f} m along it (x {where.real:+,.0f} m "
            f"and y {where.imag:+,.0f} m from its start) a bend has a radius of {1 / abs(track.curvature[at]):.1f} m, "
            f"and the car turns in {car.turning_radius_m:g} m; "
            + (model if narrow else "ease that bend, enlarge the track with --track-scale, or choose another car")
        )
