"""Finds the teacher's usual line in the unrolled road, with the lane's edges and whether the lane is symmetrical.

The *template* is the road's mean cross-section; see unrolling.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.calibration.rectifying import further
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.model.roi import RegionOfInterest, roi_frames_of
from alvinn.training.labels.steering import dead_reckoning
from alvinn.training.labels.unrolling import ACROSS, CELL_M, Piece, Template, cross_sections, fit_template
from sim.arrays import Array

# A stretch that correlates with the template less than the first value is labelled by the car's path. Above the second
# value it is labelled by the usual line.
MATCH_RANGE = (0.15, 0.3)
MATCHED_M = 6.0  # that correlation is averaged over about this distance
CLEAR = 0.45  # the least contrast of a road's template; aligning the texture of open ground gives up to 0.4
HALO, HALO_M = 0.75, 1.7  # a line's halo has less than this share of its contrast, and lies within this distance
ZOOMS = (1, 2.2, 4.8)  # the lane is looked for at each zoom, because a slow car may have a very wide lane
# A picture that begins more than this many camera heights away shows mostly reflections in the floor.
MAX_START_HEIGHTS = 5.0
EDGE_SHARE = 0.35  # an edge has at least this share of the strongest line's contrast
NARROWEST_M = 0.45  # a line nearer than this runs along the middle of the lane, so it is not an edge
SYMMETRICAL = 0.8  # the least correlation of a symmetrical cross-section with its mirror image
LEAST_WANDER_M = 0.35  # the least wander to assume, because a short lesson shows less than the teacher's real wander
LANE_M = 3.6
LANE_IN_VIEW = 0.7  # the share of the lane's width that the bottom row shows, at least
# These two limits keep memory use from growing with the lesson.
PIECE_FRAMES = 600  # frames that are unrolled at a time
TEMPLATE_FRAMES = 3000  # frames that the template is fitted to
LANE_FRAMES = 1500  # this many frames are enough to measure a lane


@dataclass(frozen=True, eq=False)
class UsualLine:
    template: Template
    road: Array  # part of the unrolled road as a uint8 picture, (frames, ACROSS, 3)
    wander: Array  # the car's offset along that part
    match: float  # the mean correlation of the straightened sections with the template
    # For each frame of the recordings, end to end:
    aligned: Array  # from 0 (label by the path) to 1 (label by the line); NaN where nothing was unrolled
    offset: Array  # metres that the car was right of the line; 0 where that is not known
    lane: tuple[float, float] | None  # metres right of the line: the outermost clear edge to either side
    symmetrical: bool  # whether the road is symmetrical about the line, so that frames may be mirrored

    @property
    def share(self) -> float:
        """The share of the driving in which the line was found."""
        return float(np.nanmean(self.aligned))

    def at(self, rows: Array) -> "UsualLine":
        return replace(self, aligned=self.aligned[rows], offset=self.offset[rows])

    @property
    def off_lane(self) -> Array:
        """A mask of the frames in which the teacher was beyond the lane's edges."""
        left, right = self.lane or (-np.inf, np.inf)
        return (self.offset < left) | (self.offset > right)


def trust_in(match: Array | float, template: Array) -> Array:
    """Return how far to trust an alignment, from 0 (keep the car's path) to 1 (use the line)."""
    return np.interp(match, MATCH_RANGE, (0, 1)) * (np.linalg.norm(template, axis=1).max() > CLEAR)


def edges_of(template: Array) -> Array:
    """Return the cells of the outermost clear lines to the left and right, or no cells if either is missing."""
    contrast = np.linalg.norm(template, axis=1)
    to_beat = np.maximum(contrast[:-2], contrast[2:]).clip(EDGE_SHARE * contrast.max())
    peaks = 1 + np.flatnonzero(contrast[1:-1] > to_beat)
    # Subtracting the local mean leaves a fainter halo of the opposite colour beside each line.
    beside = np.abs(np.subtract.outer(ACROSS[peaks], ACROSS[peaks])) < HALO_M
    halo = beside & (template[peaks] @ template[peaks].T < 0) & np.less.outer(contrast[peaks], HALO * contrast[peaks])
    lines = peaks[~halo.any(axis=1)]
    return lines[[0, -1]] if lines.size and min(-ACROSS[lines[0]], ACROSS[lines[-1]]) > NARROWEST_M else lines[:0]


def _symmetry_axis(profile: Array, edges: Array) -> float | None:
    """Find the axis about which an (ACROSS, channels) profile is symmetrical between its two edges.

    Returns the axis in metres right of the profile's centre, or None if there is no such axis.
    """
    doubled = edges.sum() + np.arange(-10, 11)[:, None]  # the axes to try, in half cells
    reach = np.arange(np.ptp(edges) // 2 + 4)
    left, right = (
        profile.take(cells, axis=0, mode="clip") for cells in (doubled // 2 - reach, (doubled + 1) // 2 + reach)
    )
    left, right = (side - (left + right).mean(axis=1, keepdims=True) / 2 for side in (left, right))
    alike = 2 * (left * right).sum(axis=(1, 2)) / ((left**2 + right**2).sum(axis=(1, 2)) + 1e-9)
    return float(ACROSS[0] + doubled[alike.argmax(), 0] * CELL_M / 2) if alike.max() > SYMMETRICAL else None


def lane_middle(template: Array, edges: Array, wander_m: float) -> tuple[float | None, bool]:
    """Return the lane's middle, or None if the teacher did not mean to drive there; and whether to mirror frames.

    The teacher is taken to mean the middle if their mean line is no further from it than they wander anyway. Frames may
    be mirrored if the lane is also symmetrical in its colours, and not only in its contrast.
    """
    for profile in (template, np.linalg.norm(template, axis=1, keepdims=True)) if edges.size else ():
        if (axis := _symmetry_axis(profile, edges)) is not None:
            same_colours = profile is template
            return (axis, same_colours) if abs(axis) < max(wander_m, LEAST_WANDER_M) else (None, False)
    return None, False


def has_usual_line(geometry: Geometry) -> bool:
    """Whether to look for a usual line at all.

    Unrolling needs the car's path, so the frames must be in order and the steering's effect must be known. A car that
    chooses its speed is left out, because a racing line crosses the track on purpose.
    """
    return geometry.ordered and "steering" not in geometry.guessed and not geometry.vehicle.chooses_speed


def _pieces(
    recordings: Sequence[Recording], roi_frames: Sequence[Array], geometry: Geometry, road: str | None
) -> Iterator[tuple[Array, Callable[[], Piece]]]:
    """Split the driving into unbroken pieces.

    Yields each piece's frame indices, counted through all the recordings, and a function that unrolls the piece.
    """

    def unroll(seen: Array, driven: tuple[Array, Array, Array], rows: slice) -> Piece:
        return Piece(cross_sections(geometry, seen, *driven, rows), np.diff(driven[2])[rows])

    for recording, seen, first in zip(recordings, roi_frames, np.cumsum([0, *map(len, recordings)]), strict=False):
        if road is not None:
            recording = replace(recording, erased=np.where(recording.road == road, recording.erased, "another road"))
        for run in recording.stretches():
            driven = dead_reckoning(geometry, recording.steering[run], recording.speed[run], recording.header.rate_hz)
            for rows in np.array_split(np.arange(run.stop - run.start), -((run.start - run.stop) // PIECE_FRAMES)):
                yield first + run.start + rows, partial(unroll, seen[run], driven, slice(rows[0], rows[-1] + 1))


def find_line(
    recordings: Sequence[Recording], roi_frames: Sequence[Array], geometry: Geometry, road: str | None = None
) -> UsualLine | None:
    """Fit a template to a sample of the road, align all the driving with it, and find the line that was meant.

    Returns None if there is no driving to unroll, or if `has_usual_line` rules it out.
    """
    if not (pieces := list(_pieces(recordings, roi_frames, geometry, road)) if has_usual_line(geometry) else []):
        return None
    every = -(-sum(len(frames) for frames, _ in pieces) // TEMPLATE_FRAMES)
    sample = {index: pieces[index][1]() for index in range(0, len(pieces), every)}
    template = fit_template(list(sample.values()))
    aligned, offset, match = np.full((3, sum(map(len, recordings))), np.nan)
    for index, (frames, unroll) in enumerate(pieces):
        found = template.align(piece := sample.get(index) or unroll())
        seen = np.isfinite(piece.sections).any(axis=(1, 2))
        smoothing = min(MATCHED_M / piece.steps_m.mean(), 200)  # frames
        match[frames] = gaussian_filter1d(found.match, smoothing) / (gaussian_filter1d(1.0 * seen, smoothing) + 1e-3)
        aligned[frames] = trust_in(match[frames], template.whitened)
        offset[frames] = found.offset

    edges = edges_of(template.whitened * (np.nanmean(aligned) > 0.5))
    middle, symmetrical = lane_middle(template.whitened, edges, float(np.nanstd(offset)))
    meant = float(np.nanmean(offset)) if middle is None else middle
    offset = np.nan_to_num((offset - meant) * aligned)
    lane = (float(ACROSS[edges[0]]) - meant, float(ACROSS[edges[1]]) - meant) if edges.size else None

    shown = np.concatenate([piece.sections for piece in sample.values()])[:PIECE_FRAMES]
    wander = offset[np.concatenate([pieces[index][0] for index in sample])[:PIECE_FRAMES]].clip(-4.7, 4.7)
    picture = np.nan_to_num(128 + 100 / max(np.abs(template.usual).max(), 0.05) * shown).clip(0, 255).astype(np.uint8)
    return UsualLine(template, picture, wander, float(np.nanmean(match)), aligned, offset, lane, symmetrical)


def first_part(recording: Recording) -> Recording:
    """Return as much of the start of a recording as is needed to measure its lane."""
    return recording[: np.searchsorted(np.cumsum(recording.learnable), LANE_FRAMES) + 1]


def sized_by_lane(geometry: Geometry, recording: Recording) -> tuple[Geometry, RegionOfInterest]:
    """Rescale a wide camera's geometry so that its lane is as wide as a road's, and return it with its ROI.

    The size of the views then suits the lane. The ROI keeps only thin lines if the lane cannot be found otherwise, as
    with faint tape on a shiny floor. A geometry without a wide lens, or with no lane to be found, is not changed.
    """
    if not (lens := geometry.lens):
        return geometry, RegionOfInterest.of(geometry)
    part = first_part(recording)
    heights = (geometry.ground.near_m - lens.camera.ahead_m) / lens.camera.height_m
    zooms = [zoom for zoom in ZOOMS if zoom == 1 or zoom * heights < MAX_START_HEIGHTS]
    zoomed = [further(geometry, zoom).scaled(1 / zoom) for zoom in zooms]
    for thin in (False, True):
        widths = {}  # lane widths, keyed by how well the road aligns
        seen = roi_frames_of(part, [RegionOfInterest.of(each, thin) for each in zoomed])
        for zoom, tried, roi_frames in zip(zooms, zoomed, seen, strict=True):
            if (line := find_line([part], [roi_frames], tried)) and line.lane:
                widths[line.match * line.share] = float(np.ptp(line.lane)) * zoom
        if widths:
            width = widths[max(widths)]
            sized = further(geometry, max(LANE_IN_VIEW * width / geometry.ground.width_m, 1)).scaled(LANE_M / width)
            return sized, RegionOfInterest.of(sized, thin)
    return geometry, RegionOfInterest.of(geometry)
