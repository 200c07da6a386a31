"""Paths on the road, as places in a recording's pictures."""

from functools import lru_cache

import numpy as np

from alvinn.data.geometry import Geometry, Vehicle
from alvinn.data.recording import Recording
from alvinn.training.labels.steering import arc, curvature_toward, dead_reckoning
from sim.arrays import Array
from sim.camera import COLUMNS

POINTS = 40
LOOKAHEADS = 1.6  # how far ahead a path is drawn, in distances to the aim


class Paths:
    """Each is (points, 2): across and down, as shares of the crop."""

    def __init__(self, recording: Recording, geometry: Geometry) -> None:
        self._recording, self._geometry, self._vehicle = recording, geometry, geometry.vehicle
        lookahead_m = geometry.lookahead_m(geometry.speed)
        self._ahead = np.linspace(0, LOOKAHEADS * lookahead_m, POINTS)
        self.measured = "steering" not in geometry.guessed
        if not self.measured:  # a path can then only be a sign of the steering: full lock reaches the picture's side
            side = geometry.roi_ground.to_ground(geometry.roi_ground.to_pixel(lookahead_m)[0], COLUMNS - 0.5)
            self._vehicle = Vehicle(float(curvature_toward(side)))
        breaks = np.flatnonzero((np.diff(recording.segment) != 0) | np.diff(recording.moving)) + 1
        self._edges, self._moving = np.array([0, *breaks, len(recording)]), recording.moving
        self._driven = lru_cache(maxsize=1)(self._reckon)

    def _reckon(self, start: int, stop: int) -> tuple[Array, Array, Array]:
        steering, speed = self._recording.steering[start:stop], self._recording.speed[start:stop]
        return dead_reckoning(self._geometry, steering, speed, self._recording.header.rate_hz)

    def _in_picture(self, points: Array) -> Array:
        ground = self._geometry.ground
        nearest = lens.camera.ahead_m if (lens := self._geometry.lens) else ground.near_m - 0.2 * abs(ground.near_m)
        return np.column_stack(self._geometry.in_picture(points[points.real > nearest])[::-1])

    def held(self, steering: float) -> Array:
        """Where the car would go if this steering were held."""
        curvature = (steering - self._vehicle.centre) * self._vehicle.lock
        return self._in_picture(arc(curvature, self._ahead[self._ahead * abs(curvature) < 1.4]))

    def taken(self, index: int) -> Array:
        """Where the car went on to drive. Where the recording does not show that, the path of its steering."""
        run = int(np.searchsorted(self._edges, index, "right"))
        start, stop = self._edges[run - 1 : run + 1].tolist()
        if self.measured and self._moving[index]:
            (path, heading, distance), now = self._driven(start, stop), index - start
            if distance[-1] - distance[now] > self._ahead[-1] / LOOKAHEADS:
                points = np.interp(distance[now] + self._ahead, distance, path, right=np.nan)
                return self._in_picture((points - path[now]) * np.exp(-1j * heading[now]))
        return self.held(self._recording.steering[index])
