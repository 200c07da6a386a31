"""The line that the teacher meant, and what else the unrolled road tells: its edges, and whether it is symmetrical."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.calibration.rectifying import further
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.learn.labels import dead_reckoning
from alvinn.learn.unrolling import ACROSS, Unrolled, align, cross_sections
from alvinn.pilot.gaze import Gaze
from sim.arrays import Array

MATCHED = (0.15, 0.3)  # below the first correlation a stretch keeps its path, and above the second it has the line
MATCHED_M = 6.0  # over about which that is judged
CLEAR = 0.45  # the least contrast of a road's template; aligning the texture of open ground gives up to 0.4
HALO, HALO_M = 0.75, 1.7  # a line's halo is fainter than this share of it, and nearer than this
ZOOMS = (1, 2.2, 4.8)  # a lane is looked for at each, since a slow car may have a very wide one
EDGE = 0.35  # of the strongest line's contrast
NARROWEST_M = 0.6  # a line any nearer runs along the lane's middle
SYMMETRICAL = 0.8  # the correlation of the usual cross-section with its mirror image
LANE_M = 3.6
LANE_IN_VIEW = 0.7  # the share of the lane's width that the bottom row shows, at least
SHOWN = 600  # frames
LANE_FRAMES = 1500  # are enough to measure a lane by


@dataclass(frozen=True, eq=False)
class UsualLine:
    road: Unrolled
    # For each frame of the recordings, end to end:
    aligned: Array  # from 0 where the path is kept to 1; NaN where nothing was unrolled
    offset: Array  # of the car, in metres right of the line; 0 where that is not known
    lane: tuple[float, float] | None  # metres right of the line: the outermost clear edge to either side
    contrast: float  # of those two together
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
        return np.asarray((self.offset < left) | (self.offset > right))

    def strip(self) -> tuple[Array, Array]:
        """A part of the road as a uint8 picture, (frames, ACROSS, 3), and the car's offset along it."""
        shown = slice(first := max(len(self.road.sections) // 2 - SHOWN // 2, 0), first + SHOWN)
        sections = self.road.sections[shown]
        gain = 100 / max(float(np.abs(self.road.usual).max()), 0.05)
        picture = np.nan_to_num(128 + gain * sections).clip(0, 255).astype(np.uint8)
        return picture, self.offset[np.isfinite(self.aligned)][shown].clip(-4.7, 4.7)


def trust_in(match: Array | float, template: Array) -> Array:
    """From 0, where the path is kept, to 1."""
    return np.asarray(np.interp(match, MATCHED, (0, 1)) * (np.linalg.norm(template, axis=1).max() > CLEAR))


def edges_of(template: Array) -> Array:
    """The cells of the outermost clear line to the left and to the right. Empty unless there are both."""
    contrast = np.linalg.norm(template, axis=1)
    peaks = 1 + np.flatnonzero(contrast[1:-1] > np.maximum(contrast[:-2], contrast[2:]).clip(EDGE * contrast.max()))
    # Taking out the surround leaves a fainter halo of the opposite colour beside each line.
    beside = np.abs(np.subtract.outer(ACROSS[peaks], ACROSS[peaks])) < HALO_M
    halo = beside & (template[peaks] @ template[peaks].T < 0) & np.less.outer(contrast[peaks], HALO * contrast[peaks])
    lines = peaks[~halo.any(axis=1)]
    return np.asarray(
        lines[[0, -1]] if lines.size and min(-ACROSS[lines[0]], ACROSS[lines[-1]]) > NARROWEST_M else lines[:0]
    )


def lane_middle(edges: Array, wander_m: float) -> float | None:
    """A teacher whose mean line is no further from the lane's middle than they wander anyway meant the middle."""
    return float(ACROSS[edges].mean()) if edges.size and abs(ACROSS[edges].mean()) < wander_m else None


def _is_symmetrical(template: Array, edges: Array) -> bool:
    lane = template[max(edges[0] - 3, 0) :][: np.ptp(edges) + 7]
    return bool((lane * lane[::-1]).sum() > SYMMETRICAL * np.square(lane).sum())


def has_usual_line(geometry: Geometry) -> bool:
    """It takes a path to unroll the road along. A racing line across a track is meant as it was driven."""
    return geometry.ordered and "steering" not in geometry.guessed and not geometry.vehicle.top_speed


def find_line(
    recordings: Sequence[Recording], sights: Sequence[Array], geometry: Geometry, road: str | None = None
) -> UsualLine | None:
    if not has_usual_line(geometry):
        return None
    stretches, steps, unrolled_in = [], [], [np.zeros(len(recording), bool) for recording in recordings]
    for number, recording in enumerate(recordings):
        on_road = (
            recording
            if road is None
            else replace(recording, erased=np.where(recording.road == road, recording.erased, "-"))
        )
        for run in on_road.stretches():
            driven = dead_reckoning(geometry, recording.steering[run], recording.speed[run], recording.header.rate_hz)
            stretches.append(cross_sections(geometry, sights[number][run], *driven))
            steps.append(np.diff(driven[2]))
            unrolled_in[number][run] = True
    if not stretches:
        return None
    unrolled, ends = align(stretches, np.concatenate(steps)), np.cumsum(list(map(len, steps)))[:-1]
    seen = np.isfinite(unrolled.sections).any(axis=(1, 2)).astype(float)
    aligned = []
    for step, match, counts in zip(steps, np.split(unrolled.match, ends), np.split(seen, ends), strict=True):
        frames = min(MATCHED_M / step.mean(), 200)
        lately = gaussian_filter1d(match, frames) / (gaussian_filter1d(counts, frames) + 1e-3)
        aligned.append(trust_in(lately, unrolled.template))
    weights = np.concatenate(aligned)
    edges = edges_of(unrolled.template * (weights.mean() > 0.5))
    meant = (middle := lane_middle(edges, float(unrolled.offset.std()))) or 0.0
    rows = np.concatenate(unrolled_in)
    by_frame, offset = np.full(len(rows), np.nan), np.zeros(len(rows))
    by_frame[rows], offset[rows] = weights, (unrolled.offset - meant) * weights
    lane = (float(ACROSS[edges[0]]) - meant, float(ACROSS[edges[1]]) - meant) if edges.size else None
    contrast = float(np.linalg.norm(unrolled.template[edges], axis=1).sum())
    return UsualLine(
        unrolled, by_frame, offset, lane, contrast, middle is not None and _is_symmetrical(unrolled.template, edges)
    )


def first_part(recording: Recording) -> Recording:
    return recording[: np.searchsorted(np.cumsum(recording.learnable), LANE_FRAMES) + 1]


def sized_by_lane(geometry: Geometry, recording: Recording) -> Geometry:
    """A wide camera's geometry, in metres that make its lane as wide as a road's. So the size of views suits it."""
    if not geometry.lens:
        return geometry
    part, clearest, sized = first_part(recording), 0.0, geometry
    for tried in (further(geometry, zoom).scaled(1 / zoom) for zoom in ZOOMS):
        line = find_line([part], [Gaze.of(tried).of_recording(part)], tried)
        if line and line.lane and line.contrast > clearest:
            width = float(np.ptp(line.lane)) * geometry.speed / tried.speed
            clearest = line.contrast
            sized = further(geometry, max(LANE_IN_VIEW * width / geometry.ground.width_m, 1)).scaled(LANE_M / width)
    return sized
