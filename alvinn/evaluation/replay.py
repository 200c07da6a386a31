"""Closed-loop driving on a recording (Bojarski et al., arXiv:1604.07316, section 6).

A virtual car has its own offset and heading from the teacher's path. Each frame is warped to show what that car would
see. The recording is cut into pieces, and three cars drive each piece: one starts on the teacher's usual line, and the
other two start with a kick to the left and to the right. A car is lost when it crosses the lane's edge.

Where no usual line was found, the cars start from the teacher's position. A kicked car is then measured from the car
that was not kicked, so that the teacher's own wandering does not count against the network.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alvinn.calibration.tracking import look_up
from alvinn.data.geometry import LOOKAHEAD_S, Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.model.retina import as_planes
from alvinn.training.augmentation.views import lens, moved_ground, source_pixels
from alvinn.training.labels.usual_line import UsualLine
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.loop import KICK_M, KICK_TURN
from sim.measures import INTERVENTION_S
from sim.servo import DelayLine
from sim.world import INTERVENTION_M

PIECE_LOOKAHEADS = (1.5, 9.0)  # the shortest and longest piece, in look-ahead distances: 1 s and 6 s for most cars
MAX_PIECES = 60  # a long recording is sampled evenly
STRAYED_M = 1.5  # where the lane shows no edges, a car is lost this far from the usual line or the teacher's path
WIDEST_M = 2.5  # an edge further off than this belongs to another lane; one nearer than INTERVENTION_M is a rut
PASS_AUTONOMY = 0.9
PASSED = "The network should drive: it keeps to the lane, and comes back when pushed aside."
FAILED = "The network will probably not drive: it does not keep to the lane."
NOT_REPLAYED = "No replay: a replay needs long enough stretches of video, in which the picture turns with the steering."

# Returns each virtual car's steering, given its frame's index, and its offset and heading from the teacher.
Steer = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Replay:
    seconds: float  # driven by all the cars together
    lost: Array  # the index of the frame at each intervention
    # Multiplies the time that an intervention costs. A car that takes longer to reach its look-ahead point also goes
    # longer between mistakes, so each mistake must count for more.
    slowness: float

    @property
    def interventions(self) -> int:
        return len(self.lost)

    @property
    def autonomy(self) -> float:
        return max(0.0, 1 - INTERVENTION_S * self.slowness * self.interventions / self.seconds)

    @property
    def passed(self) -> bool:
        return self.autonomy >= PASS_AUTONOMY

    def __str__(self) -> str:
        return f"{self.interventions} intervention(s) in {self.seconds:.0f} s with kicks, autonomy {self.autonomy:.2f}"


def replay_keys(result: Replay | None) -> dict[str, Any]:
    """The replay's figures for `--json`. Each is None if there was no replay."""
    names = ("interventions", "autonomy", "seconds")
    return {f"replay_{name}": result and getattr(result, name) for name in names}


def _pieces(segment: Array, lookahead_frames: float) -> list[Array]:
    """Cut the unbroken runs of a recording into pieces to drive. Each piece is an array of frame indices."""
    shortest, longest = (max(round(lookaheads * lookahead_frames), 2) for lookaheads in PIECE_LOOKAHEADS)
    runs = np.split(np.arange(len(segment)), np.flatnonzero(np.diff(segment)) + 1)
    pieces = [piece for run in runs if len(run) >= shortest for piece in np.array_split(run, -(-len(run) // longest))]
    return pieces[:: -(-len(pieces) // MAX_PIECES) or 1]


def seen_from(ground: Ground, roi_frames: Array, offset: Array, heading: Array) -> Array:
    """Warp each ROI frame to the view from a car that is `offset` metres to the right and turned by `heading`."""
    row, column = source_pixels(ground, moved_ground(ground, offset[:, None], heading[:, None]).astype(np.complex64))
    planes = as_planes(roi_frames).reshape(-1, ROWS, COLUMNS)
    views = look_up(planes, np.arange(len(planes)).reshape(-1, 3, 1), row[:, None], column[:, None])
    return np.asarray(views.transpose(0, 2, 1) + 0.5, np.uint8).reshape(roi_frames.shape)


def arbiter_on(roi_frames: Mapping[Pilot, Array], footage: Recording, geometry: Geometry) -> Steer:
    """Let an arbiter steer the virtual cars, with hand-backs off.

    `roi_frames` holds the footage as each pilot sees it.
    """
    arbiter = Arbiter(list(roi_frames), footage.header.rate_hz, hand_backs=False, closed_loop=False)
    by_roi = {pilot.roi: each for pilot, each in roi_frames.items()}
    # A region of interest that was chosen for another camera may end above this camera's horizon.
    lowest = max(geometry.ground.horizon, 0) + 0.02
    grounds = {roi: geometry.ground.between(roi.top, max(roi.bottom, lowest)) for roi in by_roi}

    def steer(rows: Array, offset: Array, heading: Array) -> Array:
        views = {roi: seen_from(grounds[roi], each[rows], offset, heading) for roi, each in by_roi.items()}
        return arbiter.steer_roi_frames([views[pilot.roi] for pilot in roi_frames]).steering

    return steer


class _VirtualCars:
    """Cars that drive beside the teacher. Each offset, heading and curvature is the car's minus the teacher's.

    The cars come in three equal groups: one kicked to the left, one not kicked, and one kicked to the right.
    """

    def __init__(self, footage: Recording, geometry: Geometry, line: UsualLine | None, first_rows: Array) -> None:
        self._recorded = footage.steering
        self._rate_hz = footage.header.rate_hz
        self._vehicle = geometry.vehicle
        self._steps_m = geometry.speeds(footage.speed) / self._rate_hz
        self._bends = self._vehicle.curvatures(footage.steering, self._rate_hz)
        # The teacher's own offset and heading from the usual line, in each frame.
        self._wander = line.offset if line else np.zeros(len(footage))
        continues = np.diff(footage.segment, append=-1) == 0
        self._drift = (np.diff(self._wander, append=0) * continues / np.maximum(self._steps_m, 1e-3)).clip(-0.3, 0.3)
        self._on_line = line.aligned > 0.5 if line else np.zeros(len(footage), bool)
        self._edges = np.abs((line and line.lane) or (STRAYED_M, STRAYED_M)).clip(INTERVENTION_M, WIDEST_M) * (-1, 1)

        self._kick = np.repeat([-1.0, 0.0, 1.0], len(first_rows) // 3)
        self.offset = self._kick * KICK_M - self._wander[first_rows]
        self.heading = self._kick * KICK_TURN * lens(geometry.roi_ground) - self._drift[first_rows]
        self._curvature = np.zeros(len(first_rows))
        self._servo = DelayLine(max(self._vehicle.delay_s, 0) * self._rate_hz, len(first_rows))

    def step(self, rows: Array, steering: Array) -> None:
        """Drive each car on from its frame to the next."""
        extra = self._vehicle.centre + self._servo.delayed(steering - self._recorded[rows])
        mean, self._curvature = self._vehicle.follow(self._curvature, extra, 1 / self._rate_hz)
        bend = self._bends[rows]
        step_m = self._steps_m[rows]
        driven_m = step_m * (1 - bend * self.offset).clip(0.5, 1.5)  # the inside of a bend is shorter
        turn = (mean + bend) * driven_m - bend * step_m
        self.offset = self.offset + driven_m * np.sin(self.heading + turn / 2)
        self.heading = self.heading + turn

    def lost(self, rows: Array) -> Array:
        """A mask of the cars that have left the lane."""
        from_line = self.offset + self._wander[rows]
        left, right = self._edges
        from_unkicked = self.offset - np.tile(self.offset[self._kick == 0], 3)
        strayed = (np.abs(from_unkicked) > INTERVENTION_M) | (np.abs(self.offset) > STRAYED_M)
        return np.where(self._on_line[rows], (from_line < left) | (from_line > right), strayed)

    def put_back(self, which: Array, rows: Array) -> None:
        """Put the cars in the mask `which` back on the usual line."""
        self.offset[which] = -self._wander[rows[which]]
        self.heading[which] = -self._drift[rows[which]]
        self._curvature[which] = 0
        self._servo.fill(which, 0)


def replay(steer: Steer, footage: Recording, geometry: Geometry, line: UsualLine | None) -> Replay | None:
    """Drive virtual cars on the footage. `line` must have a row for each frame of the footage.

    The result is None if the footage is too short, or if calibration had to guess how the steering turns the car.
    """
    rate_hz = footage.header.rate_hz
    pieces = _pieces(footage.segment, geometry.lookahead_s * rate_hz) * 3
    if "steering" in geometry.guessed or not pieces:
        return None
    starts, lengths = np.array([(piece[0], len(piece)) for piece in pieces]).T
    cars = _VirtualCars(footage, geometry, line, starts)
    interventions = []
    for tick in range(lengths.max()):
        rows = starts + np.minimum(tick, lengths - 1)
        cars.step(rows, steer(rows, cars.offset, cars.heading))
        lost = cars.lost(rows)
        interventions += rows[lost & (tick < lengths)].tolist()
        cars.put_back(lost, rows)
    slowness = max(geometry.lookahead_s / LOOKAHEAD_S, 1)
    return Replay(float(lengths.sum() / rate_hz), np.array(interventions, int), slowness)
