"""Closed-loop driving on a recording (Bojarski et al., arXiv:1604.07316, section 6).

A virtual car keeps its own offset and heading from the teacher's path, and each frame is warped to what it would see.
Each piece of the recording is driven by three cars: one from the teacher's place, and one kicked to either side. A
kicked car is measured from the first one, so that the teacher's own wandering is not held against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alvinn.data.geometry import AIM_S, Geometry, Ground
from alvinn.learn.lesson import Lesson
from alvinn.learn.views import lens, warp
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from alvinn.pilot.retina import PIXELS
from sim.arrays import Array
from sim.loop import INTERVENTION_M, KICK_M, KICK_TURN
from sim.measures import INTERVENTION_S

PIECE_AIMS = (1.5, 9.0)  # the shortest and longest piece, in distances to the aim: 1 s and 6 s for most cars
MAX_PIECES = 60  # spread over a long recording
STRAYED_M = 1.5  # from the teacher's path, which is itself off the lane's centre
PASS_AUTONOMY = 0.9
PASSED = "It should drive: it keeps to the teacher's path, and comes back when pushed off it."
FAILED = "It will probably not drive: it does not keep to the teacher's path."
NOT_REPLAYED = "No replay: that takes long enough stretches of film, in which the picture turns with the steering."


class Footage(NamedTuple):
    """Frames to drive on, in order."""

    sights: Sequence[Array]  # for each of the arbiter's eyes
    steering: Array
    speed: Array
    stretch: Array  # changes wherever the frames are not neighbours
    rate_hz: float
    geometry: Geometry

    @classmethod
    def held_out(cls, lesson: Lesson) -> "Footage":
        rows = np.flatnonzero(lesson.held_out())
        stretch = lesson.stretch[rows] + rows - np.arange(len(rows))
        columns = (lesson.wheel[rows], lesson.speed[rows], stretch)
        return cls([lesson.frames[rows]], *columns, lesson.rate_hz, lesson.place.geometry)


@dataclass(frozen=True)
class Replay:
    seconds: float  # of all the cars together
    interventions: int
    slowness: float  # a car that takes longer to reach its aim has longer between mistakes, so each costs more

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


def _pieces(footage: Footage) -> list[Array]:
    shortest, longest = (max(round(aims * footage.geometry.aim_s * footage.rate_hz), 2) for aims in PIECE_AIMS)
    runs = np.split(np.arange(len(footage.stretch)), np.flatnonzero(np.diff(footage.stretch)) + 1)
    pieces = [piece for run in runs if len(run) >= shortest for piece in np.array_split(run, -(-len(run) // longest))]
    return pieces[:: -(-len(pieces) // MAX_PIECES) or 1]


def seen_from(ground: Ground, sights: Array, offset: Array, heading: Array) -> Array:
    views = [
        warp(ground, *move) @ sight.reshape(PIXELS, 3) for sight, *move in zip(sights, offset, heading, strict=True)
    ]
    return np.asarray(np.array(views) + 0.5, np.uint8).reshape(sights.shape)


def replay(pilots: Sequence[Pilot], footage: Footage) -> Replay | None:
    """With hand-backs off. None if the footage cannot be driven on: it is too short, or its geometry is a guess."""
    geometry, rate_hz, vehicle = footage.geometry, footage.rate_hz, footage.geometry.vehicle
    if "steering" in geometry.guessed or not (pieces := _pieces(footage) * 3):
        return None
    arbiter, side = Arbiter(pilots, rate_hz, hand_backs=False), np.repeat([-1.0, 0.0, 1.0], len(pieces) // 3)
    # A gaze from another camera may end above this one's horizon.
    lowest = max(geometry.ground.horizon, 0) + 0.02
    grounds = [geometry.ground.between(gaze.top, max(gaze.bottom, lowest)) for _, gaze in arbiter.eyes]
    lengths, steps = np.array(list(map(len, pieces))), geometry.speeds(footage.speed) / rate_hz
    whole, part = divmod(max(vehicle.delay_s, 0) * rate_hz, 1)

    # Everything is the virtual car's less the teacher's.
    offset, heading = side * KICK_M, side * KICK_TURN * lens(geometry.sight)
    curvature, sent = np.zeros(len(side)), np.zeros((int(whole) + 2, len(side)))
    interventions = 0
    for tick in range(lengths.max()):
        rows, going = np.array([piece[min(tick, len(piece) - 1)] for piece in pieces]), tick < lengths
        views = [
            seen_from(ground, each[rows], offset, heading) for ground, each in zip(grounds, footage.sights, strict=True)
        ]
        sent = np.vstack([arbiter.steer_sights(views).steering - footage.steering[rows], sent[:-1]])
        mean, curvature = vehicle.follow(
            curvature, vehicle.centre + sent[-2] + part * (sent[-1] - sent[-2]), 1 / rate_hz
        )
        turn = mean * steps[rows]
        offset, heading = offset + steps[rows] * np.sin(heading + turn / 2), heading + turn
        unkicked = np.tile(offset[side == 0], 3)
        lost = (np.abs(offset - unkicked) > INTERVENTION_M) | (np.abs(offset) > STRAYED_M)
        interventions += int((lost & going).sum())
        offset[lost] = heading[lost] = curvature[lost] = sent[:, lost] = 0
    return Replay(float(lengths.sum() / rate_hz), interventions, max(geometry.aim_s / AIM_S, 1))
