"""Look-up tables between world and road positions, for many cars at once, each on a track of its own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from sim.arrays import Array
from sim.track import MARGIN_M, SAMPLE_M, Track

CELL_M = 2.0
VERGE_M = 16.0  # road positions are exact this far from the lane centre, and rough beyond


class Terrain:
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
        self.along = np.concatenate([np.arange(count) * SAMPLE_M for count in self.count])
        # Near a sample the road is nearly straight: road position = world position × turn + shift.
        self.turn = np.exp(-1j * self.heading)
        self.shift = self.along - self.position * self.turn

    def sample(self, along: Array, car: Array | slice = slice(None)) -> Array:
        """The sample nearest to each distance along a car's track."""
        return np.asarray(self.first[car] + np.rint(along / SAMPLE_M).astype(np.intp) % self.count[car])

    def to_world(self, road: Array, car: Array | slice = slice(None)) -> Array:
        sample = self.sample(road.real, car)
        beyond = road - np.rint(road.real / SAMPLE_M) * SAMPLE_M
        return np.asarray(self.position[sample] + beyond / self.turn[sample])

    def to_road(self, world: Array, sample: Array) -> Array:
        """Road positions, given a sample near each."""
        return np.asarray(world * self.turn[sample] + self.shift[sample])

    @cached_property
    def _grid(self) -> tuple[Array, int]:
        """Each car's square of cells, holding the nearest sample, and the cells to a side."""
        side = int((self.position.view(float).max() + MARGIN_M) / CELL_M)
        grid = np.empty((len(self.tracks), side, side), np.int32)
        for car, track in enumerate(self.tracks):
            x, y = (track.position.view(float).reshape(-1, 2) / CELL_M).astype(int).T
            grid[car] = -1
            grid[car, x, y] = self.first[car] + np.arange(len(x))
            nearest = distance_transform_edt(grid[car] < 0, return_distances=False, return_indices=True)
            # That is right only to a cell or so. Near the road, step to the foot of the perpendicular.
            grid[car] = grid[car].take(nearest[0] * side + nearest[1])
            gap = nearest - np.indices((side, side), np.int32)
            x, y = np.nonzero(gap[0] ** 2 + gap[1] ** 2 < (VERGE_M / CELL_M) ** 2)
            centres = (x + 0.5 + 1j * (y + 0.5)) * CELL_M
            grid[car, x, y] = self.sample(self.to_road(centres, grid[car, x, y]).real, np.array(car))
        return grid.ravel(), side

    def nearest(self, world: Array) -> Array:
        """A sample near each of (cars, points) world positions in complex64."""
        grid, side = self._grid
        cell = world.view(np.float32) * np.float32(1 / CELL_M)
        cell = cell.clip(np.float32(0), np.float32(side - 1), out=cell).astype(np.int32)
        index = cell[:, 0::2] * side
        index += cell[:, 1::2]
        if len(world) > 1:
            index += np.arange(0, len(grid), side * side, dtype=np.int32)[:, None]
        return grid.take(index).astype(np.intp)
