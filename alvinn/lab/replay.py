"""Closed-loop driving on a recording (Bojarski et al., arXiv:1604.07316, section 6).

A virtual car keeps its own offset and heading from the teacher's path, and each frame is warped to what it would see.
Each piece of the recording is driven by three cars: one from the teacher's usual line, and one kicked to either side.
A car is lost when it crosses the lane's edge. Where no line was found, it starts from the teacher's place, and a
kicked car is measured from the first one, so that the teacher's own wandering is not held against it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alvinn.calibration.tracking import look_up
from alvinn.data.geometry import AIM_S, Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.learn.line import UsualLine
from alvinn.learn.views import lens, moved_ground, source_pixels
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from alvinn.pilot.retina import as_planes
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.loop import KICK_M, KICK_TURN
from sim.measures import INTERVENTION_S
from sim.world import INTERVENTION_M

PIECE_AIMS = (1.5, 9.0)  # the shortest and longest piece, in distances to the aim: 1 s and 6 s for most cars
MAX_PIECES = 60  # spread over a long recording
STRAYED_M = 1.5  # from the line or the path, where the lane shows no edges
WIDEST_M = 2.5  # an edge any further off is another lane's; and one nearer than INTERVENTION_M is a rut
PASS_AUTONOMY = 0.9
PASSED = "It should drive: it keeps to the lane, and comes back when pushed aside."
FAILED = "It will probably not drive: it does not keep to the lane."
NOT_REPLAYED = "No replay: that takes long enough stretches of film, in which the picture turns with the steering."

# A driver's steering for each virtual car, from the frame that the car is at, and its offset and heading from there.
Steer = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Replay:
    seconds: float  # of all the cars together
    lost: Array  # the frame of each intervention
    slowness: float  # a car that takes longer to reach its aim has longer between mistakes, so each costs more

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
    names = ("interventions", "autonomy", "seconds")
    return {f"replay_{name}": result and getattr(result, name) for name in names}


def _pieces(segment: Array, aim_frames: float) -> list[Array]:
    shortest, longest = (max(round(aims * aim_frames), 2) for aims in PIECE_AIMS)
    runs = np.split(np.arange(len(segment)), np.flatnonzero(np.diff(segment)) + 1)
    pieces = [piece for run in runs if len(run) >= shortest for piece in np.array_split(run, -(-len(run) // longest))]
    return pieces[:: -(-len(pieces) // MAX_PIECES) or 1]


def seen_from(ground: Ground, sights: Array, offset: Array, heading: Array) -> Array:
    """Each sight, as it would be from so far to the right and so far turned."""
    row, column = source_pixels(ground, moved_ground(ground, offset[:, None], heading[:, None]).astype(np.complex64))
    planes = as_planes(sights).reshape(-1, ROWS, COLUMNS)
    views = look_up(planes, np.arange(len(planes)).reshape(-1, 3, 1), row[:, None], column[:, None])
    return np.asarray(views.transpose(0, 2, 1) + 0.5, np.uint8).reshape(sights.shape)


def arbiter_on(sights: Mapping[Pilot, Array], footage: Recording, geometry: Geometry) -> Steer:
    """The pilots steer together, with hand-backs off. `sights` is what each sees of the footage."""
    arbiter = Arbiter(list(sights), footage.header.rate_hz, hand_backs=False, closed_loop=False)
    by_gaze = {pilot.gaze: each for pilot, each in sights.items()}
    # A gaze from another camera may end above this one's horizon.
    lowest = max(geometry.ground.horizon, 0) + 0.02
    grounds = {gaze: geometry.ground.between(gaze.top, max(gaze.bottom, lowest)) for gaze in by_gaze}

    def steer(rows: Array, offset: Array, heading: Array) -> Array:
        views = {gaze: seen_from(grounds[gaze], each[rows], offset, heading) for gaze, each in by_gaze.items()}
        return arbiter.steer_sights([views[pilot.gaze] for pilot in sights]).steering

    return steer


def replay(steer: Steer, footage: Recording, geometry: Geometry, line: UsualLine | None) -> Replay | None:
    """The `line` has a row for each frame.

    None if the footage cannot be driven on: it is too short, or its geometry is a guess.
    """
    rate_hz, vehicle = footage.header.rate_hz, geometry.vehicle
    if "steering" in geometry.guessed or not (pieces := _pieces(footage.segment, geometry.aim_s * rate_hz) * 3):
        return None
    side = np.repeat([-1.0, 0.0, 1.0], len(pieces) // 3)
    lengths, steps = np.array(list(map(len, pieces))), geometry.speeds(footage.speed) / rate_hz
    whole, part = divmod(max(vehicle.delay_s, 0) * rate_hz, 1)

    wander, on_line = (line.offset, line.aligned > 0.5) if line else (steps * 0, steps < 0)
    left, right = np.abs((line and line.lane) or (STRAYED_M, STRAYED_M)).clip(INTERVENTION_M, WIDEST_M) * (-1, 1)
    drift = np.diff(wander, append=0) * (np.diff(footage.segment, append=-1) == 0) / np.maximum(steps, 1e-3)
    drift, bends = drift.clip(-0.3, 0.3), vehicle.curvatures(footage.steering, rate_hz)

    # Everything is the virtual car's less the teacher's.
    rows = np.array([piece[0] for piece in pieces])
    offset, heading = side * KICK_M - wander[rows], side * KICK_TURN * lens(geometry.sight) - drift[rows]
    curvature, sent = np.zeros(len(side)), np.zeros((int(whole) + 2, len(side)))
    interventions = []
    for tick in range(lengths.max()):
        rows, going = np.array([piece[min(tick, len(piece) - 1)] for piece in pieces]), tick < lengths
        steering = steer(rows, offset, heading)
        sent = np.vstack([steering - footage.steering[rows], sent[:-1]])
        mean, curvature = vehicle.follow(
            curvature, vehicle.centre + sent[-2] + part * (sent[-1] - sent[-2]), 1 / rate_hz
        )
        driven = steps[rows] * (1 - bends[rows] * offset).clip(0.5, 1.5)  # the inside of a bend is shorter
        turn = (mean + bends[rows]) * driven - bends[rows] * steps[rows]
        offset, heading = offset + driven * np.sin(heading + turn / 2), heading + turn
        unkicked = np.tile(offset[side == 0], 3)
        lost = (np.abs(offset - unkicked) > INTERVENTION_M) | (np.abs(offset) > STRAYED_M)
        lost = np.where(on_line[rows], (offset + wander[rows] < left) | (offset + wander[rows] > right), lost)
        interventions += rows[lost & going].tolist()
        offset[lost], heading[lost] = -wander[rows[lost]], -drift[rows[lost]]
        curvature[lost] = sent[:, lost] = 0
    return Replay(float(lengths.sum() / rate_hz), np.array(interventions, int), max(geometry.aim_s / AIM_S, 1))
