"""From recordings to the labelled frames that one network learns from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from alvinn.calibration import calibrate, given_geometry
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from alvinn.data.together import common_header, roads_in, told_apart
from alvinn.learn.eyesight import SAMPLE, choose_gaze
from alvinn.learn.labels import BENDS, Labeller, aim_points, curvature_toward
from alvinn.learn.views import aims_from, largest_move
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.history import Notes
from sim.arrays import Array
from sim.errors import InputError

MIN_SECONDS = 5.0
MIN_FRAMES = 30
NEAR_SHARE = 0.2  # more would steady it in bad weather, but weaken its return to the lane
HELD_OUT_AIMS = 4.5  # 3 s for most cars. Neighbouring frames are near copies, so validation takes blocks, not frames


@dataclass(frozen=True, eq=False)
class Place:
    """Where a network learns: all that it takes over from its lesson, but for the frames."""

    header: Header  # of the first recording
    road: str
    labeller: Labeller
    gaze: Gaze = field(default_factory=Gaze)
    imports: tuple[ImportOptions, ...] = ()

    @classmethod
    def simulated(cls, header: Header, road: str) -> "Place":
        """Before there is a lesson, which only the simulator's own geometry allows."""
        return cls(header, road, Labeller(given_geometry(header)))

    @property
    def geometry(self) -> Geometry:
        return self.labeller.geometry

    @property
    def name(self) -> str:
        return self.road or self.header.name or "network"


@dataclass(frozen=True, eq=False)
class Lesson:
    place: Place
    frames: Array  # as the gaze sees them
    labels: Array  # aims
    wheel: Array  # the steering as recorded
    speed: Array
    stretch: Array  # changes wherever the driving is not continuous
    notes: Notes
    recordings: Sequence[Recording]

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def rate_hz(self) -> float:
        return self.place.header.rate_hz

    @property
    def steering(self) -> Array:
        return self.place.labeller.steering(self.labels)

    def held_out(self) -> Array:
        """A mask of every tenth block of time, ending with the last."""
        block = max(1, min(round(HELD_OUT_AIMS * self.place.geometry.aim_s * self.rate_hz), len(self) // 10))
        return np.asarray(np.arange(len(self))[::-1] // block % 10 == 0)


def _aims(recording: Recording, geometry: Geometry) -> Array:
    """NaN for a frame that has none."""
    aims = np.full(len(recording), np.nan, complex)
    for run in recording.stretches():
        aims[run] = aim_points(geometry, recording.steering[run], recording.speed[run], recording.header.rate_hz)
    return aims


def _labeller(geometry: Geometry, labels: Array) -> Labeller:
    """Enough steering for the lesson's sharpest bend and for the views, and no more than full lock."""
    vehicle, ahead = geometry.vehicle, np.array(complex(geometry.aim_m(geometry.speed)))
    view = abs(curvature_toward(aims_from(geometry.sight, ahead, *largest_move(geometry.sight, 0))))
    sharpest = max(np.abs(curvature_toward(labels)).max() + view / 2, 1.8 * view)
    reach = float(min(sharpest / abs(vehicle.lock), 1 + abs(vehicle.centre)))
    usual = np.quantile(np.abs(curvature_toward(labels)), 0.95) / abs(vehicle.lock * reach)
    return Labeller(geometry, reach, float(np.clip(1.2 * usual, *BENDS)), NEAR_SHARE)


def make_lesson(recordings: Sequence[Recording], road: str | None = None, gaze: Gaze | None = None) -> Lesson:
    """The learnable frames on `road`, or on every road."""
    header, recordings = common_header(recordings), told_apart(recordings)
    geometry = calibrate(recordings)
    aims = [_aims(recording, geometry) for recording in recordings]
    driven = [each.learnable & (road is None or each.road == road) for each in recordings]
    kept = [rows & np.isfinite(each) for rows, each in zip(driven, aims, strict=True)]

    def gather(columns: Iterable[Array]) -> Array:
        return np.concatenate([column[rows] for column, rows in zip(columns, kept, strict=True)])

    def seconds(masks: Iterable[Array]) -> float:
        return float(sum(rows.sum() / each.header.rate_hz for rows, each in zip(masks, recordings, strict=True)))

    if len(labels := gather(aims)) < MIN_FRAMES or seconds(driven) < MIN_SECONDS:
        raise InputError(
            f"too short to learn from: {seconds(kept):.1f} s ({len(labels)} frames) of usable driving"
            f"{f' on {road}' if road else ''}, and it takes {MIN_SECONDS:g} s and {MIN_FRAMES} frames; "
            "record a minute or two without breaks"
        )
    longest = int(np.argmax([rows.sum() for rows in kept]))
    sample = np.flatnonzero(kept[longest])[:: -(-kept[longest].sum() // SAMPLE)]
    gaze = gaze or choose_gaze(recordings[longest][sample], aims[longest][sample], geometry)
    roads = roads_in(recordings) if road is None else [road]
    road = roads[0] if len(roads) == 1 else ""
    imports = tuple(dict.fromkeys(filter(None, (recording.header.imported for recording in recordings))))
    place = Place(header, road, _labeller(geometry, labels), gaze, imports)

    wheel, speed, throttle = (
        gather(getattr(each, name) for each in recordings) for name in ("steering", "speed", "throttle")
    )
    starts = gather(np.isin(range(len(each)), [run.start for run in each.stretches()]) for each in recordings)
    stretch = np.cumsum(starts | gather(np.diff(rows, prepend=False) for rows in kept))
    notes = Notes(seconds(kept), _typical(speed), _typical(throttle), road_toml=header.roads.get(road))
    return Lesson(place, gather(map(gaze.of_recording, recordings)), labels, wheel, speed, stretch, notes, recordings)


def _typical(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else None
