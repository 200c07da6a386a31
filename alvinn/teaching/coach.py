"""What is wrong with how a lesson was driven, and what to do about it. A good lesson gets no advice."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Ground
from alvinn.data.recorder import OFF_ROAD
from alvinn.data.recording import NETWORK, STANDING_M_S, Recording
from alvinn.data.store import Header
from alvinn.data.summary import steering_lacks, too_short
from alvinn.model.filters import centring
from alvinn.model.retina import Retina, as_planes
from alvinn.simulation.record import header_of, record
from alvinn.training.augmentation.views import warp
from sim.arrays import Array, evenly_spaced
from sim.camera import COLUMNS, RATE_HZ, ROWS
from sim.car import VAN, parse_car
from sim.defaults import CLEAR
from sim.loop import Tick
from sim.road import parse_road
from sim.world import World

JUDGED_S = 10.0  # less driving than this shows no habit
ASIDE_M, LATELY_ASIDE_M = 0.4, 0.55  # on average; the scripted novice wanders further in a short while than in a lesson
SAWING_S = (0.07, 0.47)  # swings of the wheel that are slower than the first, a tremor, and quicker than a bend
SAWING = 0.13  # their size, as a standard deviation; twice the novice's
SAWING_M_S2 = 2.8  # the same with pedals, where a little lock is a lot at speed
SAWING_SHARE = 0.6  # of all the steering: someone else's car may need quick hands, and has its own scale
OFF_ROAD_SHARE = 0.15
_SHIFTS_M = np.arange(-1.5, 1.55, 0.1)
_NEAR = slice(ROWS // 2, None)  # rows in which a bend hardly moves the road


def side_advice(offset_m: float, limit_m: float = ASIDE_M) -> list[str]:
    said = (
        f"You keep {abs(offset_m):.1f} m {'right' if offset_m > 0 else 'left'} of the lane centre, and it will copy "
        "that. Keep to the middle."
    )
    return [said] * (abs(offset_m) > limit_m)


def sawing_advice(header: Header, steering: Array, speed: Array) -> list[str]:
    if len(steering) < JUDGED_S * header.rate_hz:
        return []
    vehicle, limit = header.vehicle, SAWING
    if vehicle and vehicle.top_speed:
        steering, limit = steering * vehicle.lock * speed**2, SAWING_M_S2
    elif not vehicle or header.source.has_detail:
        limit = max(limit, SAWING_SHARE * float(steering.std()))
    quick, slow = (gaussian_filter1d(steering.astype(float), seconds * header.rate_hz) for seconds in SAWING_S)
    said = "You saw at the wheel, so one view gets opposite answers. Look further ahead, and steer in small touches."
    return [said] * bool((quick - slow).std() > limit)


def _edges(planes: Array) -> Array:
    """Of the near rows of (n, 3, 960) pictures, each scaled to a length of 1."""
    edges = (Retina().log_images(planes).reshape(-1, 3, ROWS, COLUMNS) @ centring(COLUMNS, 4.0))[:, :, _NEAR, 2:-2]
    edges = edges.reshape(len(planes), -1)
    return edges / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-9)


def mean_offset(recording: Recording, name: str) -> float | None:
    """A recording has no positions. So its frames are matched with shifted views of the scripted expert's usual one.

    None where there is no telling: on a real road the lane is not known, and a race track or a room has none.
    """
    header, frames = recording.header, recording.frames[recording.learnable & (recording.road == name)]
    if (
        header.edged
        or header.source.has_detail
        or not header.camera
        or name not in header.roads
        or len(frames) < JUDGED_S * header.rate_hz
    ):
        return None
    road, car = parse_road(name, header.roads[name]), parse_car("", header.car_toml) if header.car_toml else VAN
    ideal = record([road], "expert", 20, conditions=header.conditions or CLEAR, car=replace(car, pedals=None))
    ground, centred = Ground.seen_by(header.camera), as_planes(ideal.frames).mean(axis=0)
    views = _edges(np.array([centred @ warp(ground, shift_m, 0).T for shift_m in _SHIFTS_M]))
    return float(_SHIFTS_M[(_edges(as_planes(evenly_spaced(frames, 600))) @ views.T).argmax(axis=1)].mean())


def advise(recordings: Sequence[Recording], road: str = "") -> list[str]:
    """For one lesson: all of the recordings, or their frames on one road type."""
    header, rows = recordings[0].header, [each.learnable & ((each.road == road) | (not road)) for each in recordings]
    steering, speed = np.hstack([(r.steering[kept], r.speed[kept]) for r, kept in zip(recordings, rows, strict=True)])
    offsets = (mean_offset(each, name) or 0 for each in recordings for name in ([road] if road else each.roads[:1]))
    advice = side_advice(max(offsets, key=abs, default=0)) + sawing_advice(header, steering, speed)
    erased = np.concatenate([each.erased[each.driver != NETWORK] for each in recordings])
    if (lost := np.count_nonzero(erased == OFF_ROAD) / max(len(erased), 1)) > OFF_ROAD_SHARE:
        advice.append(f"{lost:.0%} of the drive was off the road, and teaches nothing. Slow down, and steer earlier.")
    return advice + too_short(len(steering) / header.rate_hz) + steering_lacks(header, steering, speed)


class Coach:
    """The same advice during a drive, on the latest driving, so that it stops when the habit does."""

    HABIT_S, BENDS_S = 15, 75  # that habits and bends are judged over

    def __init__(self, world: World) -> None:
        self._header, self._ticks = header_of(world), 0
        self._latest: deque[tuple[float, float, float]] = deque(maxlen=self.BENDS_S * RATE_HZ)
        self.advice: list[str] = []

    def add(self, tick: Tick) -> None:
        if tick.speed[0] <= STANDING_M_S:
            return
        self._latest.append((tick.steering[0], tick.speed[0], tick.offset[0]))
        self._ticks += 1
        if self._ticks % RATE_HZ == 0 and self._ticks >= JUDGED_S * RATE_HZ:
            header, (steering, speed, offset), lately = self._header, np.array(self._latest).T, -self.HABIT_S * RATE_HZ
            self.advice = (
                []
                if header.edged or header.source.has_detail
                else side_advice(float(offset[lately:].mean()), LATELY_ASIDE_M)
            )
            self.advice += sawing_advice(header, steering[lately:], speed[lately:])
            if len(steering) == self._latest.maxlen:
                self.advice += steering_lacks(header, steering, speed)
