"""Look-up tables that convert between world and road positions, for many cars at once.

Each car may have its own track, or all the cars may share one.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from sim.arrays import Array
from sim.track import MARGIN_M, SAMPLE_M, Track

CELL_M = 2.0
VERGE_M = 16.0  # road positions are exact this far from the lane centre, and rough beyond
_SEARCH_M = np.arange(-12, 12.1, SAMPLE_M)  # `follow` looks for a car at these distances from its expected place
_BEHIND = 60  # samples; a car's own part of the track starts this far behind the car
_BRIDGE_VERGE_M = 1.5  # at a crossing, this much verge is drawn with the upper road


class RoadMap:
    """The samples of all the tracks, joined end to end.

    A sample is an index into these joined arrays. The first axis of a method's arguments and results is the car.
    """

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
        widths = [track.half_width for track in tracks if track.half_width is not None]
        self.half_width = np.concatenate(widths) if widths else None
        self.along = np.concatenate([np.arange(count) * SAMPLE_M for count in self.count])
        # Near a sample the road is nearly straight: road position = world position × turn + shift.
        self.turn = np.exp(-1j * self.heading)
        self.shift = self.along - self.position * self.turn

    def sample(self, along: Array, car: Array | slice = slice(None)) -> Array:
        """The sample nearest to each distance along a car's track."""
        steps, count = np.rint(along / SAMPLE_M).astype(np.intp), self.count[car]
        return self.first[car] + (steps % count if self.closed else steps.clip(0, count - 1))

    def to_world(self, road: Array, car: Array | slice = slice(None)) -> Array:
        """Convert road positions to world positions."""
        sample = self.sample(road.real, car)
        beyond = road - (np.rint(road.real / SAMPLE_M) * SAMPLE_M if self.closed else self.along[sample])
        return self.position[sample] + beyond / self.turn[sample]

    def to_road(self, world: Array, sample: Array) -> Array:
        """Convert world positions to road positions, given a sample near each one."""
        return world * self.turn[sample] + self.shift[sample]

    def follow(self, world: Array, along: Array) -> Array:
        """The sample nearest to each car, among the samples close to `along`.

        A search is needed because, in a hairpin, a car's distance along the road can change much more or less than the
        distance that the car drove.
        """
        near = self.sample(along[:, None] + _SEARCH_M, np.arange(len(along))[:, None])
        return near[np.arange(len(near)), np.abs(self.position[near] - world[:, None]).argmin(axis=1)]

    @cached_property
    def _grid(self) -> tuple[Array, int]:
        """A square grid for each track, flattened, and the number of cells along a side.

        Each cell holds the nearest sample, counted from the start of that track.
        """
        side = int((self.position.view(float).max() + MARGIN_M) / CELL_M)
        tracks = dict.fromkeys(self.tracks)  # cars that share a track share its grid
        grids = np.zeros((len(tracks), side, side), np.min_scalar_type(self.count.max()))
        cells = np.indices((side, side), np.int32)
        for car, (track, grid) in enumerate(zip(tracks, grids, strict=True)):
            x, y = (track.position.view(float).reshape(-1, 2) / CELL_M).astype(int).T
            off_track = np.ones((side, side), bool)
            grid[x, y] = np.arange(len(x))
            off_track[x, y] = False
            nearest = distance_transform_edt(off_track, return_distances=False, return_indices=True)
            grid[:] = grid.take(nearest[0] * side + nearest[1])
            # Those samples are accurate only to about a cell. Near the road, project each cell onto the centreline.
            nearest -= cells
            x, y = np.divmod(np.flatnonzero(nearest[0] ** 2 + nearest[1] ** 2 < (VERGE_M / CELL_M) ** 2), side)
            centres = (x + 0.5 + 1j * (y + 0.5)) * CELL_M
            first = self.first[car]
            grid[x, y] = self.sample(self.to_road(centres, grid[x, y].astype(int) + first).real, np.array(car)) - first
        return grids.ravel(), side

    def nearest(self, world: Array, first_car: int = 0) -> Array:
        """A sample near each world position. `world` is complex64 (cars, points), for the cars from `first_car` on."""
        grids, side = self._grid
        cell = world.view(np.float32) * np.float32(1 / CELL_M)
        cell = cell.clip(np.float32(0), np.float32(side - 1), out=cell).astype(np.int32)
        index = cell[:, 0::2] * side
        index += cell[:, 1::2]
        cars = np.arange(first_car, first_car + len(world), dtype=np.int32)[:, None]
        index += cars * (side * side) % len(grids)
        sample = grids.take(index).astype(np.intp)
        sample += self.first[cars]
        return sample

    def bridge(self, world: Array, sample: Array, along: Array, edges: Array) -> None:
        """Where two parts of a track overlap, change `sample` in place so that the car's own part is drawn on top."""
        if (overlaps := self.tracks[0].overlaps) is None:
            return
        count = len(overlaps)
        for car, (first, behind) in enumerate(zip(self.first, np.rint(along / SAMPLE_M) - _BEHIND, strict=True)):
            own = sample[car] - first if first else sample[car]
            sooner = (overlaps >= 0) & ((overlaps - behind) % count < (np.arange(count) - behind) % count)
            points = np.flatnonzero(sooner.take(own))
            other = self.sample(self.to_road(world[car, points], overlaps[own[points]]).real, np.array(car))
            across = self.to_road(world[car, points], other).imag
            covered = (edges[0, other] - _BRIDGE_VERGE_M < across) & (across < edges[1, other] + _BRIDGE_VERGE_M)
            sample[car, points[covered]] = other[covered]
