"""Look-up tables between world and road positions, for many cars at once, each on its own track or all on one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from sim.arrays import Array
from sim.compiled import compiled
from sim.track import MARGIN_M, SAMPLE_M, Track

CELL_M = 2.0
VERGE_M = 16.0  # road positions are exact this far from the lane centre, and rough beyond
_BLOCK = 4  # cells
_ABOUT_M = np.arange(-12, 12.1, SAMPLE_M)
_BEHIND = 60  # samples; the road this far behind a car is still the part that it is on
_PARAPET_M = 1.5  # of verge go with the upper road


@compiled
def _mark_verges(cells: Array, position: Array) -> None:
    """Give each cell within VERGE_M of a track the sample that is nearest to its centre."""
    side, reach = len(cells), int(VERGE_M / CELL_M) + 1
    nearest = np.full((side, side), VERGE_M**2, np.float32)
    for sample in range(len(position)):
        x, y = position[sample].real, position[sample].imag
        for i in range(max(int(x / CELL_M) - reach, 0), min(int(x / CELL_M) + reach + 1, side)):
            for j in range(max(int(y / CELL_M) - reach, 0), min(int(y / CELL_M) + reach + 1, side)):
                square = ((i + 0.5) * CELL_M - x) ** 2 + ((j + 0.5) * CELL_M - y) ** 2
                if square < nearest[i, j]:
                    nearest[i, j], cells[i, j] = square, sample


@compiled
def _read_grid(sample: Array, world: Array, grid: Array, first: Array) -> None:
    side, per_m = grid.shape[1], np.float32(1 / CELL_M)
    for car in range(len(world)):
        cells, points, found = grid[car % len(grid)].ravel(), world[car], sample[car]  # cars on one track share a grid
        for point in range(len(points)):
            x, y = np.int32(points[point].real * per_m), np.int32(points[point].imag * per_m)
            found[point] = min(max(x, 0), side - 1) * side + min(max(y, 0), side - 1)
        start = first[car]
        for point in range(len(points)):  # apart, many of these slow reads are under way at once
            found[point] = start + cells[np.uint32(found[point])]


@compiled
def _step_abreast(
    sample: Array, world: Array, turn: Array, shift: Array, first: Array, count: Array, closed: bool, step_m: float
) -> None:
    """`RoadMap.sample` of each point's distance along the road."""
    for car in range(len(world)):
        for point in range(world.shape[1]):
            near = sample[car, point]
            steps = round((world[car, point] * turn[near] + shift[near]).real / step_m)
            if not 0 <= steps < count[car]:
                steps = steps % count[car] if closed else min(max(steps, 0), count[car] - 1)
            sample[car, point] = first[car] + steps


class RoadMap:
    """The tracks' samples, end to end. An array's first axis is the car."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.tracks = tracks
        self.count = np.array([len(track.position) for track in tracks])
        self.first = np.cumsum(self.count) - self.count
        self.length = self.count * SAMPLE_M
        self.position = np.concatenate([track.position for track in tracks])
        self.heading = np.concatenate([track.heading for track in tracks])
        self.curvature = np.concatenate([track.curvature for track in tracks])
        self.kind = np.concatenate([track.kind for track in tracks])
        self.closed = tracks[0].closed
        self.half_width = None if tracks[0].half_width is None else np.tile(tracks[0].half_width, len(tracks))
        self.along = np.concatenate([np.arange(count) * SAMPLE_M for count in self.count])
        # Near a sample the road is nearly straight: road position = world position × turn + shift.
        self.turn = np.exp(-1j * self.heading)
        self.shift = self.along - self.position * self.turn

    def sample(self, along: Array, car: Array | slice = slice(None)) -> Array:
        """The sample nearest to each distance along a car's track."""
        steps, count = np.rint(along / SAMPLE_M).astype(np.intp), self.count[car]
        return np.asarray(self.first[car] + (steps % count if self.closed else steps.clip(0, count - 1)))

    def to_world(self, road: Array, car: Array | slice = slice(None)) -> Array:
        sample = self.sample(road.real, car)
        beyond = road - (np.rint(road.real / SAMPLE_M) * SAMPLE_M if self.closed else self.along[sample])
        return np.asarray(self.position[sample] + beyond / self.turn[sample])

    def to_road(self, world: Array, sample: Array) -> Array:
        """Road positions, given a sample near each."""
        return np.asarray(world * self.turn[sample] + self.shift[sample])

    def follow(self, world: Array, along: Array) -> Array:
        """The sample nearest to each car, among those about `along`. In a hairpin a car gains and loses ground fast."""
        near = self.sample(along[:, None] + _ABOUT_M, np.arange(len(along))[:, None])
        return np.asarray(near[np.arange(len(near)), np.abs(self.position[near] - world[:, None]).argmin(axis=1)])

    @cached_property
    def _grid(self) -> Array:
        """(tracks, side, side) cells, each with the sample nearest to it, counted from the start of its track."""
        side, tracks = int((self.position.view(float).max() + MARGIN_M) / CELL_M), dict.fromkeys(self.tracks)
        grid = np.empty((len(tracks), side, side), np.uint16)  # enough for a track of 32 km
        for cells, track in zip(grid, tracks, strict=True):
            # Far from the road a block of cells shares one sample.
            blocks = np.full((-(-side // _BLOCK),) * 2, -1, np.int32)
            x, y = (track.position.view(float).reshape(-1, 2) / (CELL_M * _BLOCK)).astype(int).T
            blocks[x, y] = np.arange(len(x))
            x, y = distance_transform_edt(blocks < 0, return_distances=False, return_indices=True)
            cells[:] = blocks[x, y].repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)[:side, :side]
            _mark_verges(cells, track.position)
        return grid

    def nearest(self, world: Array, exactly: bool = False) -> Array:
        """A sample within a cell of the nearest to each of (cars, points) world positions in complex64."""
        sample = np.empty(world.shape, np.int32)
        _read_grid(sample, world, self._grid, self.first)
        if exactly:
            _step_abreast(sample, world, self.turn, self.shift, self.first, self.count, self.closed, SAMPLE_M)
        return sample

    def bridge(self, world: Array, sample: Array, along: Array, edges: Array) -> None:
        """Where two parts of a track overlap, change `sample` so that the part that each car is on lies on top."""
        if (overlaps := self.tracks[0].overlaps) is None:
            return
        count = len(overlaps)
        for car, (first, behind) in enumerate(zip(self.first, np.rint(along / SAMPLE_M) - _BEHIND, strict=True)):
            own = sample[car] - first if first else sample[car]
            sooner = (overlaps >= 0) & ((overlaps - behind) % count < (np.arange(count) - behind) % count)
            points = np.flatnonzero(sooner.take(own))
            other = self.sample(self.to_road(world[car, points], overlaps[own[points]]).real, np.array(car))
            across = self.to_road(world[car, points], other).imag
            covered = (edges[0, other] - _PARAPET_M < across) & (across < edges[1, other] + _PARAPET_M)
            sample[car, points[covered]] = other[covered]
