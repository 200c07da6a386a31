"""Closed-loop driving on a recording (Bojarski et al., arXiv:1604.07316, section 6).

A virtual car keeps its own offset and heading from the teacher's path, and each frame is warped to what it would see.
Each piece of the recording is driven by three cars: one from the teacher's place, and one kicked to either side. A
kicked car is measured from the first one, so that the teacher's own wandering is not held against it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alvinn.data.geometry import AIM_S, Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.learn.views import lens, warp
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.camera import PIXELS
from sim.loop import KICK_M, KICK_TURN
from sim.measures import INTERVENTION_S
from sim.world import INTERVENTION_M

PIECE_AIMS = (1.5, 9.0)  # the shortest and longest piece, in distances to the aim: 1 s and 6 s for most cars
MAX_PIECES = 60  # spread over a long recording
STRAYED_M = 1.5  # from the teacher's path, which is itself off the lane's centre
PASS_AUTONOMY = 0.9
PASSED = "It should drive: it keeps to the teacher's path, and comes back when pushed off it."
FAILED = "It will probably not drive: it does not keep to the teacher's path."
NOT_REPLAYED = "No replay: that takes long enough stretches of film, in which the picture turns with the steering."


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
    views = [
        warp(ground, *move) @ sight.reshape(PIXELS, 3) for sight, *move in zip(sights, offset, heading, strict=True)
    ]
    return np.asarray(np.array(views) + 0.5, np.uint8).reshape(sights.shape)


def replay(sights: Mapping[Pilot, Array], footage: Recording, geometry: Geometry) -> Replay | None:
    """With hand-backs off. None if the footage cannot be driven on: it is too short, or its geometry is a guess."""
    rate_hz, vehicle, eyes = (
        footage.header.rate_hz,
        geometry.vehicle,
        {pilot.eye: each for pilot, each in sights.items()},
    )
    if "steering" in geometry.guessed or not (pieces := _pieces(footage.segment, geometry.aim_s * rate_hz) * 3):
        return None
    arbiter, side = Arbiter(list(sights), rate_hz, hand_backs=False), np.repeat([-1.0, 0.0, 1.0], len(pieces) // 3)
    # A gaze from another camera may end above this one's horizon.
    lowest = max(geometry.ground.horizon, 0) + 0.02
    grounds = [geometry.ground.between(gaze.top, max(gaze.bottom, lowest)) for _, gaze in eyes]
    lengths, steps = np.array(list(map(len, pieces))), geometry.speeds(footage.speed) / rate_hz
    whole, part = divmod(max(vehicle.delay_s, 0) * rate_hz, 1)

    # Everything is the virtual car's less the teacher's.
    offset, heading = side * KICK_M, side * KICK_TURN * lens(geometry.sight)
    curvature, sent = np.zeros(len(side)), np.zeros((int(whole) + 2, len(side)))
    interventions = []
    for tick in range(lengths.max()):
        rows, going = np.array([piece[min(tick, len(piece) - 1)] for piece in pieces]), tick < lengths
        views = {
            eye: seen_from(ground, eyes[eye][rows], offset, heading) for ground, eye in zip(grounds, eyes, strict=True)
        }
        steering = arbiter.steer_sights([views[pilot.eye] for pilot in sights]).steering
        sent = np.vstack([steering - footage.steering[rows], sent[:-1]])
        mean, curvature = vehicle.follow(
            curvature, vehicle.centre + sent[-2] + part * (sent[-1] - sent[-2]), 1 / rate_hz
        )
        turn = mean * steps[rows]
        offset, heading = offset + steps[rows] * np.sin(heading + turn / 2), heading + turn
        unkicked = np.tile(offset[side == 0], 3)
        lost = (np.abs(offset - unkicked) > INTERVENTION_M) | (np.abs(offset) > STRAYED_M)
        interventions += rows[lost & going].tolist()
        offset[lost] = heading[lost] = curvature[lost] = sent[:, lost] = 0
    return Replay(float(lengths.sum() / rate_hz), np.array(interventions, int), max(geometry.aim_s / AIM_S, 1))
