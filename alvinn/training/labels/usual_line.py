"""The line that the teacher meant, and what else the unrolled road tells: its edges, and whether it is symmetrical."""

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

MATCHED = (0.15, 0.3)  # below the first correlation a stretch keeps its path, and above the second it has the line
MATCHED_M = 6.0  # over about which that is judged
CLEAR = 0.45  # the least contrast of a road's template; aligning the texture of open ground gives up to 0.4
HALO, HALO_M = 0.75, 1.7  # a line's halo is fainter than this share of it, and nearer than this
ZOOMS = (1, 2.2, 4.8)  # a lane is looked for at each, since a slow car may have a very wide one
GRAZING = 5.0  # camera heights; a picture that begins any further off shows mostly what the floor mirrors
EDGE = 0.35  # of the strongest line's contrast
NARROWEST_M = 0.45  # a line any nearer runs along the lane's middle
SYMMETRICAL = 0.8  # the correlation of the usual cross-section with its mirror image
LEAST_WANDER_M = 0.35  # a short lesson shows less than its teacher really wanders
LANE_M = 3.6
LANE_IN_VIEW = 0.7  # the share of the lane's width that the bottom row shows, at least
PIECE, SAMPLED = 600, 3000  # frames that are unrolled at a time, and that a template is fitted to; so memory stays flat
LANE_FRAMES = 1500  # are enough to measure a lane by


@dataclass(frozen=True, eq=False)
class UsualLine:
    template: Template
    road: Array  # a part of it as a uint8 picture, (frames, ACROSS, 3)
    wander: Array  # the car's offset along that part
    match: float  # the mean correlation of the straightened sections with the template
    # For each frame of the recordings, end to end:
    aligned: Array  # from 0 where the path is kept to 1; NaN where nothing was unrolled
    offset: Array  # of the car, in metres right of the line; 0 where that is not known
    lane: tuple[float, float] | None  # metres right of the line: the outermost clear edge to either side
    symmetrical: bool  # about the line, so that a mirrored frame is as good as a real one

    @property
    def share(self) -> float:
        """Of the driving, in which the line was found."""
        return float(np.nanmean(self.aligned))

    def at(self, rows: Array) -> "UsualLine":
        return replace(self, aligned=self.aligned[rows], offset=self.offset[rows])

    @property
    def off_lane(self) -> Array:
        """A mask of the frames in which the teacher was beyond its edges."""
        left, right = self.lane or (-np.inf, np.inf)
        return (self.offset < left) | (self.offset > right)


def trust_in(match: Array | float, template: Array) -> Array:
    """From 0, where the path is kept, to 1."""
    return np.interp(match, MATCHED, (0, 1)) * (np.linalg.norm(template, axis=1).max() > CLEAR)


def edges_of(template: Array) -> Array:
    """The cells of the outermost clear line to the left and to the right. Empty unless there are both."""
    contrast = np.linalg.norm(template, axis=1)
    peaks = 1 + np.flatnonzero(contrast[1:-1] > np.maximum(contrast[:-2], contrast[2:]).clip(EDGE * contrast.max()))
    # Taking out the surround leaves a fainter halo of the opposite colour beside each line.
    beside = np.abs(np.subtract.outer(ACROSS[peaks], ACROSS[peaks])) < HALO_M
    halo = beside & (template[peaks] @ template[peaks].T < 0) & np.less.outer(contrast[peaks], HALO * contrast[peaks])
    lines = peaks[~halo.any(axis=1)]
    return lines[[0, -1]] if lines.size and min(-ACROSS[lines[0]], ACROSS[lines[-1]]) > NARROWEST_M else lines[:0]


def _axis(profile: Array, edges: Array) -> float | None:
    """Where a (ACROSS, channels) profile is symmetrical, from one edge to the other; None if it is nowhere."""
    doubled, reach = edges.sum() + np.arange(-10, 11)[:, None], np.arange(np.ptp(edges) // 2 + 4)
    left, right = (
        profile.take(cells, axis=0, mode="clip") for cells in (doubled // 2 - reach, (doubled + 1) // 2 + reach)
    )
    left, right = (side - (left + right).mean(axis=1, keepdims=True) / 2 for side in (left, right))
    alike = 2 * (left * right).sum(axis=(1, 2)) / ((left**2 + right**2).sum(axis=(1, 2)) + 1e-9)
    return float(ACROSS[0] + doubled[alike.argmax(), 0] * CELL_M / 2) if alike.max() > SYMMETRICAL else None


def lane_middle(template: Array, edges: Array, wander_m: float) -> tuple[float | None, bool]:
    """The lane's middle, if the teacher meant it; and whether the lane is symmetrical in its colours too.

    A teacher meant it whose mean line is no further from it than they wander anyway.
    """
    for profile in (template, np.linalg.norm(template, axis=1, keepdims=True)) if edges.size else ():
        if (axis := _axis(profile, edges)) is not None:
            return (axis, profile is template) if abs(axis) < max(wander_m, LEAST_WANDER_M) else (None, False)
    return None, False


def has_usual_line(geometry: Geometry) -> bool:
    """It takes a path to unroll the road along. A racing line across a track is meant as it was driven."""
    return geometry.ordered and "steering" not in geometry.guessed and not geometry.vehicle.chooses_speed


def _pieces(
    recordings: Sequence[Recording], roi_frames: Sequence[Array], geometry: Geometry, road: str | None
) -> Iterator[tuple[Array, Callable[[], Piece]]]:
    """The frames of each, counted through all the recordings, and what unrolls it."""

    def unroll(seen: Array, driven: tuple[Array, Array, Array], rows: slice) -> Piece:
        return Piece(cross_sections(geometry, seen, *driven, rows), np.diff(driven[2])[rows])

    for recording, seen, first in zip(recordings, roi_frames, np.cumsum([0, *map(len, recordings)]), strict=False):
        if road is not None:
            recording = replace(recording, erased=np.where(recording.road == road, recording.erased, "another road"))
        for run in recording.stretches():
            driven = dead_reckoning(geometry, recording.steering[run], recording.speed[run], recording.header.rate_hz)
            for rows in np.array_split(np.arange(run.stop - run.start), -((run.start - run.stop) // PIECE)):
                yield first + run.start + rows, partial(unroll, seen[run], driven, slice(rows[0], rows[-1] + 1))


def find_line(
    recordings: Sequence[Recording], roi_frames: Sequence[Array], geometry: Geometry, road: str | None = None
) -> UsualLine | None:
    if not (pieces := list(_pieces(recordings, roi_frames, geometry, road)) if has_usual_line(geometry) else []):
        return None
    every = -(-sum(len(frames) for frames, _ in pieces) // SAMPLED)
    sample = {index: pieces[index][1]() for index in range(0, len(pieces), every)}
    template = fit_template(list(sample.values()))
    aligned, offset, match = np.full((3, sum(map(len, recordings))), np.nan)
    for index, (frames, unroll) in enumerate(pieces):
        found = template.align(piece := sample.get(index) or unroll())
        seen, lately = np.isfinite(piece.sections).any(axis=(1, 2)), min(MATCHED_M / piece.steps_m.mean(), 200)
        match[frames] = gaussian_filter1d(found.match, lately) / (gaussian_filter1d(1.0 * seen, lately) + 1e-3)
        aligned[frames], offset[frames] = trust_in(match[frames], template.whitened), found.offset

    edges = edges_of(template.whitened * (np.nanmean(aligned) > 0.5))
    middle, symmetrical = lane_middle(template.whitened, edges, float(np.nanstd(offset)))
    meant = float(np.nanmean(offset)) if middle is None else middle
    offset = np.nan_to_num((offset - meant) * aligned)
    lane = (float(ACROSS[edges[0]]) - meant, float(ACROSS[edges[1]]) - meant) if edges.size else None

    shown = np.concatenate([piece.sections for piece in sample.values()])[:PIECE]
    wander = offset[np.concatenate([pieces[index][0] for index in sample])[:PIECE]].clip(-4.7, 4.7)
    picture = np.nan_to_num(128 + 100 / max(np.abs(template.usual).max(), 0.05) * shown).clip(0, 255).astype(np.uint8)
    return UsualLine(template, picture, wander, float(np.nanmean(match)), aligned, offset, lane, symmetrical)


def first_part(recording: Recording) -> Recording:
    return recording[: np.searchsorted(np.cumsum(recording.learnable), LANE_FRAMES) + 1]


def sized_by_lane(geometry: Geometry, recording: Recording) -> tuple[Geometry, RegionOfInterest]:
    """A wide camera's geometry, in metres that make its lane as wide as a road's, so that the size of views suits it.

    The gaze is for thin lines alone if only they show the lane, as with faint tape on a shiny floor.
    """
    if not (lens := geometry.lens):
        return geometry, RegionOfInterest.of(geometry)
    part, heights = first_part(recording), (geometry.ground.near_m - lens.camera.ahead_m) / lens.camera.height_m
    zooms = [zoom for zoom in ZOOMS if zoom == 1 or zoom * heights < GRAZING]
    zoomed = [further(geometry, zoom).scaled(1 / zoom) for zoom in zooms]
    for thin in (False, True):
        widths = {}  # by how well the road aligns
        seen = roi_frames_of(part, [RegionOfInterest.of(each, thin) for each in zoomed])
        for zoom, tried, roi_frames in zip(zooms, zoomed, seen, strict=True):
            if (line := find_line([part], [roi_frames], tried)) and line.lane:
                widths[line.match * line.share] = float(np.ptp(line.lane)) * zoom
        if widths:
            width = widths[max(widths)]
            sized = further(geometry, max(LANE_IN_VIEW * width / geometry.ground.width_m, 1)).scaled(LANE_M / width)
            return sized, RegionOfInterest.of(sized, thin)
    return geometry, RegionOfInterest.of(geometry)
