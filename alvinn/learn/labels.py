"""What a frame should teach.

A keyboard's wheel is a poor label: it saws about the right value. So a frame's label is its aim: the point that the
car went on to reach, found by dead reckoning. A view from anywhere else steers toward the same point.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Geometry
from alvinn.pilot.code import firmed, softened
from sim.arrays import Array

SMOOTHING_S = 0.25
# Views bend the road by this share of full steering. At least the first, so that a gentle lesson teaches sharp bends.
# A winding lesson gets bends like its own, so that the teacher's chance line through a few of them counts for less.
BENDS = (2 / 7, 0.6)
MAX_WOBBLE = 0.45
OWN_ERROR = 0.085  # of a half-trained network: so much of its disagreement with the teacher is its own fault


def curvature_toward(aims: Array) -> Array:
    """Of the arc that passes through each point (pure pursuit)."""
    return np.asarray(2 * aims.imag / np.abs(aims) ** 2)


def arc(curvature: Array | float, distance: Array) -> Array:
    """The point that far away on each arc: the inverse of `curvature_toward`."""
    return np.asarray(distance * np.exp(1j * np.arcsin(np.clip(curvature * distance / 2, -1, 1))))


def dead_reckoning(geometry: Geometry, steering: Array, speed: Array, rate_hz: float) -> tuple[Array, Array, Array]:
    """The car's place, heading and distance driven at each frame of one stretch, and after the last."""
    step = geometry.speeds(speed) / rate_hz
    turn = geometry.vehicle.curvatures(steering, rate_hz) * step
    heading, distance = (np.concatenate([[0], np.cumsum(each)]) for each in (turn, step))
    return np.concatenate([[0], np.cumsum(step * np.exp(1j * (heading[:-1] + turn / 2)))]), heading, distance


def aim_points(geometry: Geometry, steering: Array, speed: Array, rate_hz: float) -> Array:
    """Where the car was a little later, seen from each frame of one stretch. NaN where the stretch ends first."""
    vehicle, aim_m = geometry.vehicle, geometry.aim_m(geometry.speeds(speed))
    if not geometry.ordered:  # a still has no later: the car would have kept to its arc
        return arc((steering - vehicle.centre) * vehicle.lock, aim_m)
    path, heading, distance = dead_reckoning(geometry, steering, speed, rate_hz)
    reached = np.interp(distance[:-1] + aim_m, distance, path, right=np.nan)
    return np.asarray((reached - path[:-1]) * np.exp(-1j * heading[:-1]))


@dataclass(frozen=True)
class Labeller:
    """From aims to steering, in the recording's own sign and centre."""

    geometry: Geometry
    reach: float = 1.0  # the most steering that is taught, to either side: a car with a tight lock never needs it all
    bend_share: float = BENDS[0]
    near_share: float = 0.0  # of the views, which are shifted and turned less

    @property
    def span(self) -> tuple[float, float]:
        centre = self.geometry.vehicle.centre
        return max(centre - self.reach, -1), min(centre + self.reach, 1)

    @property
    def bend(self) -> float:
        """The most curvature that a view adds."""
        return abs(self.geometry.vehicle.lock) * self.reach * self.bend_share

    def sharpness(self, aims: Array) -> Array:
        """The steering as a share of `reach`."""
        return firmed(curvature_toward(aims) / (self.geometry.vehicle.lock * self.reach))

    def steering(self, aims: Array) -> Array:
        return np.asarray((self.geometry.vehicle.centre + self.reach * self.sharpness(aims)).clip(-1, 1))

    def aims(self, steering: Array) -> Array:
        """The inverse of `steering`, at the usual speed."""
        geometry, share = self.geometry, softened((steering - self.geometry.vehicle.centre) / self.reach)
        return arc(share * self.reach * geometry.vehicle.lock, geometry.aim_m(geometry.speed))

    def steadied(self, aims: Array, answers: Array, stretch: Array, rate_hz: float) -> Array:
        """Aims moved toward what a half-trained network `answers` on the same frames.

        That network knows the teacher's usual line but not yet each wobble. Left alone it would go on to learn
        those too: that one keeps left in shadow, say, because the teacher happened to.
        """
        wobble = ((answers - self.steering(aims)) / self.reach).clip(-MAX_WOBBLE, MAX_WOBBLE)
        wobble -= wobble.mean()  # the teacher's usual line stays; a half-trained network's own lean is chance
        teachers_share = 1 - OWN_ERROR**2 / max(wobble.var(), OWN_ERROR**2)
        parts = np.split(wobble, np.flatnonzero(np.diff(stretch)) + 1)
        change = teachers_share * np.concatenate([gaussian_filter1d(part, SMOOTHING_S * rate_hz) for part in parts])
        return np.asarray(aims + 0.5j * change * self.reach * self.geometry.vehicle.lock * np.abs(aims) ** 2)
