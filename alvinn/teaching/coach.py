"""Tells a teacher what is wrong with how a lesson was driven, and what to do about it. A good lesson gets no advice."""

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

JUDGED_S = 10.0  # less driving than this is too little to judge
# The largest mean offset from the lane centre, over a whole lesson and over the latest driving. The second is larger
# because the scripted novice wanders further over a short time than over a whole lesson.
MAX_OFFSET_M, MAX_RECENT_OFFSET_M = 0.4, 0.55
# Sawing is a swing of the wheel that is slower than a tremor and quicker than a bend. It is measured as the standard
# deviation of the difference between the steering smoothed over these two times.
SAWING_S = (0.07, 0.47)
SAWING = 0.13  # the limit, which is twice what the scripted novice does
SAWING_M_S2 = 2.8  # with pedals the limit is a sideways acceleration, because a little steering is a lot at speed
# Another car may need quick hands, and its steering has its own scale. So its limit is at least this share of the
# standard deviation of all its steering.
SAWING_SHARE = 0.6
OFF_ROAD_SHARE = 0.15
_SHIFTS_M = np.arange(-1.5, 1.55, 0.1)  # the offsets that `mean_offset` tries
_NEAR = slice(ROWS // 2, None)  # rows in which a bend hardly moves the road


def side_advice(offset_m: float, limit_m: float = MAX_OFFSET_M) -> list[str]:
    """Advice for a teacher whose mean offset from the lane centre is beyond the limit."""
    if abs(offset_m) > limit_m:
        side = "right" if offset_m > 0 else "left"
        return [
            f"You keep {abs(offset_m):.1f} m {side} of the lane centre. The network will copy that. Keep to the middle."
        ]
    return []


def sawing_advice(header: Header, steering: Array, speed: Array) -> list[str]:
    """Advice for a teacher who swings the wheel quickly from side to side."""
    if len(steering) < JUDGED_S * header.rate_hz:
        return []
    vehicle = header.vehicle
    limit = SAWING
    if vehicle and vehicle.top_speed:
        steering = steering * vehicle.lock * speed**2  # the sideways acceleration
        limit = SAWING_M_S2
    elif not vehicle or header.source.has_detail:
        limit = max(limit, SAWING_SHARE * float(steering.std()))
    quick, slow = (gaussian_filter1d(steering.astype(float), seconds * header.rate_hz) for seconds in SAWING_S)
    said = "You saw at the wheel, so one view gets opposite answers. Look further ahead, and steer in small touches."
    return [said] if (quick - slow).std() > limit else []


def _edges(planes: Array) -> Array:
    """The edges in the near rows of (n, 3, 960) pictures, as one vector of length 1 for each picture."""
    edges = (Retina().log_images(planes).reshape(-1, 3, ROWS, COLUMNS) @ centring(COLUMNS, 4.0))[:, :, _NEAR, 2:-2]
    edges = edges.reshape(len(planes), -1)
    return edges / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-9)


def mean_offset(recording: Recording, name: str) -> float | None:
    """Estimate how many metres right of the lane centre the teacher drove, on the road type `name`.

    A recording has no positions. So each frame is matched against shifted views of the scripted expert's mean frame.

    The result is None if the offset cannot be told: the lane of a real road is not known, a race track or a room has no
    lane, and a short recording shows too little.
    """
    header = recording.header
    frames = recording.frames[recording.learnable & (recording.road == name)]
    if (
        header.edged
        or header.source.has_detail
        or not header.camera
        or name not in header.roads
        or len(frames) < JUDGED_S * header.rate_hz
    ):
        return None
    road = parse_road(name, header.roads[name])
    car = parse_car("", header.car_toml) if header.car_toml else VAN
    ideal = record([road], "expert", 20, conditions=header.conditions or CLEAR, car=replace(car, pedals=None))
    ground = Ground.seen_by(header.camera)
    centred = as_planes(ideal.frames).mean(axis=0)
    views = _edges(np.array([centred @ warp(ground, shift_m, 0).T for shift_m in _SHIFTS_M]))
    return float(_SHIFTS_M[(_edges(as_planes(evenly_spaced(frames, 600))) @ views.T).argmax(axis=1)].mean())


def advise(recordings: Sequence[Recording], road: str = "") -> list[str]:
    """All the advice for one lesson. If `road` is given, the lesson is only the frames on that road type."""
    header = recordings[0].header
    rows = [each.learnable & ((each.road == road) | (not road)) for each in recordings]
    steering, speed = np.hstack([(r.steering[kept], r.speed[kept]) for r, kept in zip(recordings, rows, strict=True)])
    offsets = (mean_offset(each, name) or 0 for each in recordings for name in ([road] if road else each.roads[:1]))
    advice = side_advice(max(offsets, key=abs, default=0)) + sawing_advice(header, steering, speed)
    erased = np.concatenate([each.erased[each.driver != NETWORK] for each in recordings])
    if (lost := np.count_nonzero(erased == OFF_ROAD) / max(len(erased), 1)) > OFF_ROAD_SHARE:
        advice.append(f"{lost:.0%} of the drive was off the road, and teaches nothing. Slow down, and steer earlier.")
    return advice + too_short(len(steering) / header.rate_hz) + steering_lacks(header, steering, speed)


class Coach:
    """Gives advice during a drive. Only the latest driving is judged, so the advice stops when the fault does."""

    HABIT_S = 15  # the offset and the sawing are judged over this time
    BENDS_S = 75  # the variety of bends is judged over this time

    def __init__(self, world: World) -> None:
        self._header = header_of(world)
        self._ticks = 0
        self._latest: deque[tuple[float, float, float]] = deque(maxlen=self.BENDS_S * RATE_HZ)
        self.advice: list[str] = []

    def add(self, tick: Tick) -> None:
        if tick.speed[0] <= STANDING_M_S:
            return
        self._latest.append((tick.steering[0], tick.speed[0], tick.offset[0]))
        self._ticks += 1
        if self._ticks % RATE_HZ == 0 and self._ticks >= JUDGED_S * RATE_HZ:
            header = self._header
            steering, speed, offset = np.array(self._latest).T
            recent = slice(-self.HABIT_S * RATE_HZ, None)
            if header.edged or header.source.has_detail:
                self.advice = []
            else:
                self.advice = side_advice(float(offset[recent].mean()), MAX_RECENT_OFFSET_M)
            self.advice += sawing_advice(header, steering[recent], speed[recent])
            if len(steering) == self._latest.maxlen:
                self.advice += steering_lacks(header, steering, speed)
