"""Works out the steering that a frame should teach.

Steering from a keyboard is a poor label, because it swings back and forth around the right value. So a frame's label is
its look-ahead point: a point ahead on the teacher's usual line, or else on the car's path, found by dead reckoning.
Every view of the frame steers for that same point.

A point is a complex number: metres ahead of the car + 1j × metres to its right.
"""

from dataclasses import dataclass, replace

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.training.augmentation.corners import Corners, corners_for
from alvinn.training.augmentation.views import MAX_SHIFT_M, lookaheads_from
from alvinn.training.labels.speed_profile import PaceProfile, Run, SpeedProfile
from sim.arrays import Array

LABEL = np.dtype([("lookahead", complex), ("pace", float)])  # the pace is NaN where none is taught
# A frame is on a flat-out straight if it meets both limits, which allow for a wobbly teacher.
STRAIGHT = 0.07  # the largest angle to the look-ahead point, in radians
FLAT_OUT = 0.85  # the least share of the top speed
# Views bend the road by a share of full steering that lies in this range. The lower limit lets a gentle lesson teach
# sharp bends. A winding lesson gets bends like its own, so that the line that the teacher happened to take through a
# few bends counts for less.
BENDS = (2 / 7, 0.6)
# An unsure network hedges toward the middle, and so runs wide. So a share s of full steering is taught as
# s × (1 + FIRMNESS × |s|).
FIRMNESS = 0.3


def curvature_toward(lookaheads: Array) -> Array:
    """Return the curvature of the arc that takes the car through each point (pure pursuit)."""
    return 2 * lookaheads.imag / np.abs(lookaheads) ** 2


def arc(curvature: Array | float, distance: Array) -> Array:
    """Return the point at `distance` from the car on each arc. This is the inverse of `curvature_toward`."""
    return distance * np.exp(1j * np.arcsin(np.clip(curvature * distance / 2, -1, 1)))


def firmed(share: Array) -> Array:
    """Exaggerate a share of full steering; see FIRMNESS."""
    return (share * (1 + FIRMNESS * np.abs(share))).clip(-1, 1)


def softened(firm: Array) -> Array:
    """The inverse of `firmed`."""
    return 2 * firm / (1 + np.sqrt(1 + 4 * FIRMNESS * np.abs(firm)))


def dead_reckoning(geometry: Geometry, steering: Array, speed: Array, rate_hz: float) -> tuple[Array, Array, Array]:
    """Add up the car's turns and speed along one unbroken stretch.

    Returns the position, the heading and the distance driven, at each frame and after the last one.
    """
    step = geometry.speeds(speed) / rate_hz
    turn = geometry.vehicle.curvatures(steering, rate_hz) * step
    heading, distance = (np.concatenate([[0], np.cumsum(each)]) for each in (turn, step))
    return np.concatenate([[0], np.cumsum(step * np.exp(1j * (heading[:-1] + turn / 2)))]), heading, distance


def as_labels(lookaheads: Array, paces: Array | float = np.nan) -> Array:
    labels = np.empty(np.shape(lookaheads), LABEL)
    labels["lookahead"], labels["pace"] = lookaheads, paces
    return labels


def mirror_half(frames: Array, labels: Array) -> None:
    """Mirror every second frame and its label, in place."""
    frames[::2], labels["lookahead"][::2] = frames[::2, :, ::-1], labels["lookahead"][::2].conj()


def lookahead_points(
    geometry: Geometry,
    steering: Array,
    speed: Array,
    rate_hz: float,
    wanted: Array | None = None,
    offset: Array | None = None,
) -> Array:
    """Return where the car was a little later, as seen from each frame of one stretch.

    A point is NaN if the stretch ends before the car gets there. Given the car's `offset` from a line, each point is
    moved sideways onto that line.

    A pilot that chooses its speed knows only the speed that it wants. So `wanted`, if given, sets how far ahead to
    look.
    """
    vehicle = geometry.vehicle
    lookahead_m = geometry.lookahead_m(geometry.speeds(speed if wanted is None else wanted))
    if not geometry.ordered:  # a still has no later frames, so assume that the car kept to its arc
        return arc((steering - vehicle.centre) * vehicle.lock, lookahead_m)
    path, heading, distance = dead_reckoning(geometry, steering, speed, rate_hz)
    line = path if offset is None else path - 1j * np.append(offset, offset[-1]) * np.exp(1j * heading)
    reached = np.interp(distance[:-1] + lookahead_m, distance, line, right=np.nan)
    return (reached - path[:-1]) * np.exp(-1j * heading[:-1])


@dataclass(frozen=True)
class Labeller:
    """Labels frames and views, and turns look-ahead points into steering with the recording's own sign and centre."""

    geometry: Geometry
    reach: float = 1.0  # the most steering that is taught to either side; a car with a tight lock never needs all of it
    bend_share: float = BENDS[0]  # the most that a view bends the road, as a share of `reach`
    near_share: float = 0.0  # the share of the views that are shifted only a little
    profile: PaceProfile | None = None
    by_wheel: bool = False  # teach each frame its recorded steering, as is done for stills

    @property
    def chooses_speed(self) -> bool:
        return isinstance(self.profile, SpeedProfile)

    def labels(self, steering: Array, speed: Array, pace: Array, rate_hz: float, offset: Array | None = None) -> Array:
        """Label one unbroken stretch. `pace` is the speed or the throttle as it was recorded."""
        paces = (
            self.profile.labels(Run.of(self.geometry, steering, pace, rate_hz), rate_hz)
            if self.profile
            else pace * np.nan
        )
        geometry = replace(self.geometry, ordered=False) if self.by_wheel else self.geometry
        wanted = paces if self.chooses_speed else None
        return as_labels(lookahead_points(geometry, steering, speed, rate_hz, wanted, offset), paces)

    def in_view(self, labels: Array, shift_m: Array, turn: Array, bend: Array) -> Array:
        """Relabel frames for the views that `warp` makes. A view that needs sharper steering gets a slower pace."""
        lookaheads = lookaheads_from(self.geometry.roi_ground, labels["lookahead"], shift_m * 0, turn * 0, bend)
        paces = labels["pace"]
        if self.profile:
            paces = self.profile.bent(paces, curvature_toward(labels["lookahead"]), curvature_toward(lookaheads))
            if self.chooses_speed:
                lookaheads = arc(curvature_toward(lookaheads), np.minimum(np.abs(lookaheads), self._lookahead_m(paces)))
        return self._off_line(lookaheads, paces, shift_m, turn)

    def _off_line(self, lookaheads: Array, paces: Array, shift_m: Array, turn: Array) -> Array:
        """Return the labels for a car that is shifted and turned away from its line."""
        moved = lookaheads_from(self.geometry.roi_ground, lookaheads, shift_m, turn, turn * 0)
        if not self.profile:
            return as_labels(moved)
        return as_labels(
            moved,
            self.profile.off_line(paces, curvature_toward(lookaheads), curvature_toward(moved), shift_m / MAX_SHIFT_M),
        )

    @property
    def corners(self) -> Corners:
        geometry = self.geometry
        lookahead_m = float(self._lookahead_m(np.array(geometry.vehicle.top_speed)))
        return corners_for(geometry.roi_ground, lookahead_m, abs(geometry.vehicle.lock), self.near_share)

    def flat_out(self, labels: Array) -> Array:
        """Return a mask of the frames that can be warped into `corners`: straight road, with nothing to slow for."""
        if not isinstance(self.profile, SpeedProfile):
            return np.zeros(len(labels), bool)
        return (np.abs(np.angle(labels["lookahead"])) < STRAIGHT) & (labels["pace"] > FLAT_OUT * self.profile.top)

    def in_corner(self, labels: Array, chosen: Array) -> Array:
        """Relabel flat-out frames for the `chosen` warps of `corners`."""
        assert isinstance(self.profile, SpeedProfile)
        corners = self.corners
        metres = (self.geometry.logged_speed or 1) / self.geometry.speed  # recorded metres in one of the ground's
        paces = np.minimum(labels["pace"], self.profile.ahead_of(corners.curvature[chosen], corners.along * metres))
        lookaheads = corners.lookaheads(chosen, labels["lookahead"], self._lookahead_m(paces))
        return self._off_line(lookaheads, paces, corners.moves[chosen, 0], corners.moves[chosen, 1])

    def _lookahead_m(self, paces: Array) -> Array:
        return self.geometry.lookahead_m(self.geometry.speeds(paces if self.chooses_speed else paces * np.nan))

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest steering that the outputs cover."""
        centre = self.geometry.vehicle.centre
        return max(centre - self.reach, -1), min(centre + self.reach, 1)

    @property
    def bend(self) -> float:
        """The most curvature that a view adds."""
        return abs(self.geometry.vehicle.lock) * self.reach * self.bend_share

    def sharpness(self, lookaheads: Array) -> Array:
        """Return the steering toward each point, as a share of `reach` from −1 to 1."""
        return firmed(curvature_toward(lookaheads) / (self.geometry.vehicle.lock * self.reach))

    def steering(self, lookaheads: Array) -> Array:
        return (self.geometry.vehicle.centre + self.reach * self.sharpness(lookaheads)).clip(-1, 1)

    def recalled(self, steering: Array, paces: Array) -> Array:
        """Recover labels from the steering that they taught. This is the inverse of `steering`."""
        vehicle = self.geometry.vehicle
        share = softened((steering - vehicle.centre) / self.reach)
        return as_labels(arc(share * self.reach * vehicle.lock, self._lookahead_m(paces)), paces)
