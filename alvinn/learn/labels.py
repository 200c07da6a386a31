"""What a frame should teach.

A keyboard's wheel is a poor label: it saws about the right value. So a frame's label is its aim: a point ahead, found
by dead reckoning, on the teacher's usual line or else on the car's path. Any view steers for the same point.
"""

from dataclasses import dataclass, replace

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.learn.corners import Corners, corners_for
from alvinn.learn.pacing import Pacing, Run, SpeedHabits
from alvinn.learn.views import MAX_SHIFT_M, aims_from
from sim.arrays import Array

LABEL = np.dtype([("aim", complex), ("pace", float)])  # the pace is NaN where none is taught
# What a wobbly teacher's straights have:
STRAIGHT = 0.07  # radians to the aim, at most
FLAT_OUT = 0.85  # of the top speed, at least
# Views bend the road by this share of full steering. At least the first, so that a gentle lesson teaches sharp bends.
# A winding lesson gets bends like its own, so that the teacher's chance line through a few of them counts for less.
BENDS = (2 / 7, 0.6)
# An unsure network hedges toward the middle, and so runs wide. So a share s of full steering is taught as
# s × (1 + FIRMNESS × |s|).
FIRMNESS = 0.3


def curvature_toward(aims: Array) -> Array:
    """Of the arc that passes through each point (pure pursuit)."""
    return np.asarray(2 * aims.imag / np.abs(aims) ** 2)


def arc(curvature: Array | float, distance: Array) -> Array:
    """The point that far away on each arc: the inverse of `curvature_toward`."""
    return np.asarray(distance * np.exp(1j * np.arcsin(np.clip(curvature * distance / 2, -1, 1))))


def firmed(share: Array) -> Array:
    return np.asarray((share * (1 + FIRMNESS * np.abs(share))).clip(-1, 1))


def softened(firm: Array) -> Array:
    """The inverse of `firmed`."""
    return np.asarray(2 * firm / (1 + np.sqrt(1 + 4 * FIRMNESS * np.abs(firm))))


def dead_reckoning(geometry: Geometry, steering: Array, speed: Array, rate_hz: float) -> tuple[Array, Array, Array]:
    """The car's place, heading and distance driven at each frame of one stretch, and after the last."""
    step = geometry.speeds(speed) / rate_hz
    turn = geometry.vehicle.curvatures(steering, rate_hz) * step
    heading, distance = (np.concatenate([[0], np.cumsum(each)]) for each in (turn, step))
    return np.concatenate([[0], np.cumsum(step * np.exp(1j * (heading[:-1] + turn / 2)))]), heading, distance


def as_labels(aims: Array, paces: Array | float = np.nan) -> Array:
    labels = np.empty(np.shape(aims), LABEL)
    labels["aim"], labels["pace"] = aims, paces
    return labels


def mirror_half(frames: Array, labels: Array) -> None:
    """Mirror every second frame and its label, in place."""
    frames[::2], labels["aim"][::2] = frames[::2, :, ::-1], labels["aim"][::2].conj()


def aim_points(
    geometry: Geometry,
    steering: Array,
    speed: Array,
    rate_hz: float,
    wanted: Array | None = None,
    offset: Array | None = None,
) -> Array:
    """Where the car was a little later, seen from each frame of one stretch. NaN where the stretch ends first.

    Given the car's `offset` from a line, it is the point of that line beside there.

    A pilot that chooses its speed aims as far as the `wanted` speed needs, for that is all that it knows.
    """
    vehicle, aim_m = geometry.vehicle, geometry.aim_m(geometry.speeds(speed if wanted is None else wanted))
    if not geometry.ordered:  # a still has no later: the car would have kept to its arc
        return arc((steering - vehicle.centre) * vehicle.lock, aim_m)
    path, heading, distance = dead_reckoning(geometry, steering, speed, rate_hz)
    line = path if offset is None else path - 1j * np.append(offset, offset[-1]) * np.exp(1j * heading)
    reached = np.interp(distance[:-1] + aim_m, distance, line, right=np.nan)
    return np.asarray((reached - path[:-1]) * np.exp(-1j * heading[:-1]))


@dataclass(frozen=True)
class Labeller:
    """From aims to steering, in the recording's own sign and centre."""

    geometry: Geometry
    reach: float = 1.0  # the most steering that is taught, to either side: a car with a tight lock never needs it all
    bend_share: float = BENDS[0]
    near_share: float = 0.0  # of the views, which are shifted and turned less
    pacing: Pacing | None = None
    by_wheel: bool = False  # each frame is taught its own steering, as a still is

    @property
    def chooses_speed(self) -> bool:
        return isinstance(self.pacing, SpeedHabits)

    def labels(self, steering: Array, speed: Array, pace: Array, rate_hz: float, offset: Array | None = None) -> Array:
        """For one stretch, from the pace as it was recorded."""
        paces = (
            self.pacing.labels(Run.of(self.geometry, steering, pace, rate_hz), rate_hz)
            if self.pacing
            else pace * np.nan
        )
        geometry = replace(self.geometry, ordered=False) if self.by_wheel else self.geometry
        return as_labels(
            aim_points(geometry, steering, speed, rate_hz, paces if self.chooses_speed else None, offset), paces
        )

    def in_view(self, labels: Array, shift_m: Array, turn: Array, bend: Array) -> Array:
        """The labels of a `warp`'s view. One that needs sharper steering than the frame did is taken slower."""
        aims, paces = aims_from(self.geometry.sight, labels["aim"], shift_m * 0, turn * 0, bend), labels["pace"]
        if self.pacing:
            paces = self.pacing.bent(paces, curvature_toward(labels["aim"]), curvature_toward(aims))
            if self.chooses_speed:
                aims = arc(curvature_toward(aims), np.minimum(np.abs(aims), self._aim_m(paces)))
        return self._off_line(aims, paces, shift_m, turn)

    def _off_line(self, aims: Array, paces: Array, shift_m: Array, turn: Array) -> Array:
        moved = aims_from(self.geometry.sight, aims, shift_m, turn, turn * 0)
        if not self.pacing:
            return as_labels(moved)
        return as_labels(
            moved, self.pacing.off_line(paces, curvature_toward(aims), curvature_toward(moved), shift_m / MAX_SHIFT_M)
        )

    @property
    def corners(self) -> Corners:
        geometry = self.geometry
        aim_m = float(self._aim_m(np.array(geometry.vehicle.top_speed)))
        return corners_for(geometry.sight, aim_m, abs(geometry.vehicle.lock), self.near_share)

    def flat_out(self, labels: Array) -> Array:
        """A mask of the frames that `corners` can take: straight road, with nothing to slow for."""
        if not isinstance(self.pacing, SpeedHabits):
            return np.zeros(len(labels), bool)
        return np.asarray((np.abs(np.angle(labels["aim"])) < STRAIGHT) & (labels["pace"] > FLAT_OUT * self.pacing.top))

    def in_corner(self, labels: Array, chosen: Array) -> Array:
        """The labels of those frames, under these warps of `corners`."""
        assert isinstance(self.pacing, SpeedHabits)
        corners, metres = self.corners, (self.geometry.logged_speed or 1) / self.geometry.speed
        paces = np.minimum(labels["pace"], self.pacing.ahead_of(corners.curvature[chosen], corners.along * metres))
        aims = corners.aims(chosen, labels["aim"], self._aim_m(paces))
        return self._off_line(aims, paces, corners.moves[chosen, 0], corners.moves[chosen, 1])

    def _aim_m(self, paces: Array) -> Array:
        return self.geometry.aim_m(self.geometry.speeds(paces if self.chooses_speed else paces * np.nan))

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

    def recalled(self, steering: Array, paces: Array) -> Array:
        """Labels from what they taught: the inverse of `steering`."""
        vehicle = self.geometry.vehicle
        share = softened((steering - vehicle.centre) / self.reach)
        return as_labels(arc(share * self.reach * vehicle.lock, self._aim_m(paces)), paces)
