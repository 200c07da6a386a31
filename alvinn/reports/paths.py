"""Projects a car's path on the road into a recording's pictures, so that the path can be drawn over them."""

from functools import lru_cache

import numpy as np

from alvinn.data.geometry import Geometry, Vehicle
from alvinn.data.recording import Recording
from alvinn.training.labels.steering import arc, curvature_toward, dead_reckoning
from sim.arrays import Array
from sim.camera import COLUMNS

POINTS = 40
LOOKAHEADS = 1.6  # how far ahead a path is drawn, in look-ahead distances


class Paths:
    """The paths for one recording. Each path is (points, 2): across and down, as shares of the cropped image."""

    def __init__(self, recording: Recording, geometry: Geometry) -> None:
        self._recording = recording
        self._geometry = geometry
        self._vehicle = geometry.vehicle
        lookahead_m = geometry.lookahead_m(geometry.speed)
        self._ahead = np.linspace(0, LOOKAHEADS * lookahead_m, POINTS)
        self.measured = "steering" not in geometry.guessed
        if not self.measured:
            # The steering's effect is unknown, so a path is only an indicator: full lock reaches the picture's side.
            side = geometry.roi_ground.to_ground(geometry.roi_ground.to_pixel(lookahead_m)[0], COLUMNS - 0.5)
            self._vehicle = Vehicle(float(curvature_toward(side)))
        breaks = np.flatnonzero((np.diff(recording.segment) != 0) | np.diff(recording.moving)) + 1
        self._edges = np.array([0, *breaks, len(recording)])  # of the runs of unbroken driving or standing
        self._moving = recording.moving
        self._driven = lru_cache(maxsize=1)(self._dead_reckoning)

    def _dead_reckoning(self, start: int, stop: int) -> tuple[Array, Array, Array]:
        steering, speed = self._recording.steering[start:stop], self._recording.speed[start:stop]
        return dead_reckoning(self._geometry, steering, speed, self._recording.header.rate_hz)

    def _in_picture(self, points: Array) -> Array:
        ground = self._geometry.ground
        lens = self._geometry.lens
        nearest = lens.camera.ahead_m if lens else ground.near_m - 0.2 * abs(ground.near_m)
        return np.column_stack(self._geometry.in_picture(points[points.real > nearest])[::-1])

    def held(self, steering: float) -> Array:
        """Where the car would go if this steering were held."""
        curvature = (steering - self._vehicle.centre) * self._vehicle.lock
        return self._in_picture(arc(curvature, self._ahead[self._ahead * abs(curvature) < 1.4]))

    def taken(self, index: int) -> Array:
        """Where the car drove after frame `index`.

        If the recording does not show that, the result is where the car would go if that frame's steering were held.
        """
        run = int(np.searchsorted(self._edges, index, "right"))
        start, stop = self._edges[run - 1 : run + 1].tolist()
        if self.measured and self._moving[index]:
            path, heading, distance = self._driven(start, stop)
            now = index - start
            if distance[-1] - distance[now] > self._ahead[-1] / LOOKAHEADS:
                points = np.interp(distance[now] + self._ahead, distance, path, right=np.nan)
                return self._in_picture((points - path[now]) * np.exp(-1j * heading[now]))
        return self.held(self._recording.steering[index])
