"""From recordings to the labelled frames that one network learns from."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alvinn.calibration import calibrate, given_geometry
from alvinn.data.geometry import Geometry
from alvinn.data.recording import NETWORK, Recording
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from alvinn.data.together import common_header, in_common_units, in_sign_of, roads_in, told_apart
from alvinn.learn.eyesight import SAMPLE, choose_gaze
from alvinn.learn.labels import BENDS, Labeller, as_labels, curvature_toward
from alvinn.learn.line import UsualLine, find_line, sized_by_lane
from alvinn.learn.pacing import Pacing, Run, SpeedHabits, choose_code, habits_in, pace_in, speed_code
from alvinn.learn.settings import DEFAULTS, Settings
from alvinn.learn.views import aims_from, largest_move
from alvinn.pilot.code import PaceCode
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.history import Notes
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.errors import InputError

MIN_SECONDS, MIN_FRAMES = 5.0, 30  # less leaves nothing to hold out
_FEW_CORRECTIONS_S = 20.0  # too little to find a geometry in
NEAR_SHARE = 0.75  # a car is mostly near its lane, and a network that expects so is less often fooled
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
        geometry = given_geometry(header)
        pacing = SpeedHabits(code, code.fastest) if (code := speed_code(geometry)) else None  # no habits yet
        return cls(header, road, Labeller(geometry, pacing=pacing), Gaze.of(geometry))

    @property
    def geometry(self) -> Geometry:
        return self.labeller.geometry

    @property
    def name(self) -> str:
        return self.road or self.header.name or "network"

    @property
    def notes(self) -> Notes:
        """What it takes to drive there again."""
        header = self.header
        car, car_toml = header.car or None, header.car_toml or None
        return Notes(road_toml=header.roads.get(self.road), car=car, car_toml=car_toml, edged=header.edged)


@dataclass(frozen=True, eq=False)
class Lesson:
    place: Place
    frames: Array  # as the gaze sees them
    labels: Array  # see LABEL
    wheel: Array  # the steering as recorded
    stretch: Array  # changes wherever the driving is not continuous
    held_out: Array  # a mask of the frames that are not trained on
    notes: Notes
    recordings: Sequence[Recording]
    whole: Recording  # all that was recorded, end to end
    tested: Array  # a mask of the frames of that which it is tested on
    start: Pilot | None  # to go on from
    line: UsualLine | None  # in `recordings`
    by_line: bool  # the labels steer for it

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def mirrored(self) -> bool:
        """Half of its frames are shown mirrored."""
        return bool(self.by_line and self.line and self.line.symmetrical)

    @property
    def unseen(self) -> Recording:
        return self.whole[self.tested]

    @property
    def rate_hz(self) -> float:
        return self.place.header.rate_hz

    @cached_property
    def training(self) -> Array:
        """The indices of the frames that are trained on."""
        return np.flatnonzero(~self.held_out)

    @property
    def steering(self) -> Array:
        return self.place.labeller.steering(self.labels["aim"])


def labels_in(recording: Recording, labeller: Labeller, road: str | None = None, offset: Array | None = None) -> Array:
    """The aim is NaN for a frame that has no label, or is not on `road`."""
    labels = as_labels(np.full(len(recording), np.nan))
    pace = pace_in(recording, labeller.pacing.code) if labeller.pacing else recording.speed
    for run in recording.stretches():
        labels[run] = labeller.labels(
            recording.steering[run],
            recording.speed[run],
            pace[run],
            recording.header.rate_hz,
            None if offset is None else offset[run],
        )
    labels["aim"][(recording.road != road) & (road is not None)] = np.nan
    return labels


def pacing_of(
    recordings: Sequence[Recording], geometry: Geometry, code: PaceCode | None, road: str | None, start: Pilot | None
) -> Pacing | None:
    """None unless all of them hold the pace that `code` is for."""
    if not code or (code.kind == "speed") != bool(geometry.vehicle.top_speed):
        return None
    parts = [each if road is None else each[each.road == road] for each in recordings]
    runs = [
        Run.of(geometry, part.steering[run], pace[run], part.header.rate_hz)
        for part, pace in ((part, pace_in(part, code)) for part in parts if len(part))
        for run in part.stretches()
    ]
    if not (runs and all(np.isfinite(run.pace).all() for run in runs)):
        return None
    return habits_in(code, Run(*np.hstack(runs)), recordings[0].header.rate_hz, start)


def labels_for(
    pilot: Pilot, recording: Recording, geometry: Geometry, offset: Array | None = None
) -> tuple[Array, Labeller]:
    """What a recording would teach a pilot. Given the car's `offset` from a line, that is to steer for the line."""
    road = pilot.road if pilot.road in recording.roads else None
    labeller = Labeller(geometry, pilot.reach, pacing=pacing_of([recording], geometry, pilot.pace, road, pilot))
    return labels_in(recording, labeller, road, offset), labeller


def _tenth(labelled: Array, aim_frames: float) -> Array:
    """A mask of every tenth block of the labelled frames, ending with the last."""
    block, held = max(1, min(round(HELD_OUT_AIMS * aim_frames), labelled.sum() // 10)), labelled.copy()
    held[labelled] = np.arange(labelled.sum())[::-1] // block % 10 == 0
    return held


def _later(recording: Recording, road: str | None, first: float) -> Array:
    later = np.arange(len(recording)) >= int(first * len(recording))
    return np.asarray(later & recording.learnable & (road is None or recording.road == road))


def unseen_by(pilot: Pilot, recording: Recording) -> Array:
    """A mask of the frames of its own lesson that a pilot was tested on."""
    kept = {frame.tobytes() for frame in pilot.history.frames}
    if not (pilot.history.notes.first and kept & {each.tobytes() for each in pilot.gaze.of_recording(recording)}):
        raise InputError(f"it is not known what of this recording '{pilot.name}' was tested on; leave out --held-out")
    road, geometry = pilot.road if pilot.road in recording.roads else None, pilot.geometry or calibrate(recording)
    if (first := pilot.history.notes.first or 1) < 1:
        return _later(recording, road, first)
    return _tenth(
        np.isfinite(labels_for(pilot, recording, geometry)[0]["aim"]), geometry.aim_s * recording.header.rate_hz
    )


def _labeller(geometry: Geometry, labels: Array, least_reach: float, pacing: Pacing | None) -> Labeller:
    """Enough steering for the lesson's sharpest bend and for the views, and no more than full lock."""
    if isinstance(pacing, SpeedHabits):  # it is shown corners of every sharpness
        least_reach = 1
    vehicle, ahead = geometry.vehicle, np.array(complex(geometry.aim_m(geometry.speed)))
    view = abs(curvature_toward(aims_from(geometry.sight, ahead, *largest_move(geometry.sight, 0))))
    # Room for a view from beside its sharpest bend, or for the largest view of a gentle one.
    sharpest = max(np.abs(curvature_toward(labels)).max() + view / 2, 1.8 * view)
    reach = float(min(max(sharpest / abs(vehicle.lock), least_reach), 1 + abs(vehicle.centre)))
    usual = np.quantile(np.abs(curvature_toward(labels)), 0.95) / abs(vehicle.lock * reach)
    # Views bend the road a fifth more than the lesson's own sharper bends.
    return Labeller(geometry, reach, float(np.clip(1.2 * usual, *BENDS)), NEAR_SHARE, pacing)


def _geometry_after(start: Pilot, header: Header, found: Geometry, seconds: float) -> Geometry:
    """For a lesson that goes on from a model. A few corrections tell little, so they take the model's own."""
    if start.source != header.source:
        raise InputError(f"the recording has {header.source}, but '{start.name}' takes {start.source}")
    old, told = start.geometry, "steering" not in found.guessed
    if old and "steering" not in old.guessed:
        if told and found.vehicle.lock * old.vehicle.lock < 0:
            raise InputError(
                f"positive steering turns one way in the recording and the other way for '{start.name}'; "
                "if the camera is mirrored or the servo reversed, train a new network"
            )
        if found.sureness is not None and (seconds < _FEW_CORRECTIONS_S or not told):
            return replace(old, ordered=found.ordered)
    return start.geometry_in(found)


def _are_corrections(recordings: Sequence[Recording]) -> bool:
    """Those are driven wherever a network went wrong, so they have no usual line."""
    return bool(np.concatenate([each.driver == NETWORK for each in recordings]).mean() > 0.5)


def _check_car(start: Pilot, header: Header) -> None:
    """Two files are one car if their values are the same, whatever their names and comments."""
    notes = start.history.notes
    if notes.car_toml and header.car_toml and tomllib.loads(notes.car_toml) != tomllib.loads(header.car_toml):
        raise InputError(f"'{start.name}' was taught in another car, the {notes.car}; train a new network")


def make_lesson(
    wholes: Sequence[Recording],
    road: str | None = None,
    *,
    first: float = 1.0,
    start: Pilot | None = None,
    settings: Settings = DEFAULTS,
) -> Lesson:
    """The learnable frames on `road`, or on every road, in the `first` share of each recording."""
    first_header = common_header(wholes)
    if start:
        _check_car(start, first_header)
        wholes = [in_sign_of(whole, start.imports) for whole in wholes]
    wholes = told_apart(in_common_units(wholes, start.imports if start else ()))
    recordings = [whole if first == 1 else whole[: int(first * len(whole))] for whole in wholes]
    header, geometry = common_header(recordings), calibrate(recordings)
    geometry = _geometry_after(start, header, geometry, sum(each.seconds for each in recordings)) if start else geometry
    geometry, gaze = (geometry, start.gaze) if start else sized_by_lane(geometry, max(recordings, key=len))
    code = (start.pace if start else choose_code(recordings, geometry)) if settings.paced else None
    pacing = pacing_of(recordings, geometry, code, road, start)
    plain = Labeller(geometry, pacing=pacing, by_wheel=settings.labels == "wheel")
    labelled = [labels_in(recording, plain, road) for recording in recordings]
    aims = [each["aim"] for each in labelled]
    driven = [each.learnable & (road is None or each.road == road) for each in recordings]
    kept = list(map(np.isfinite, aims))

    def gather(columns: Iterable[Array]) -> Array:
        return np.concatenate([column[rows] for column, rows in zip(columns, kept, strict=True)])

    def seconds(masks: Iterable[Array]) -> float:
        return float(sum(rows.sum() / each.header.rate_hz for rows, each in zip(masks, recordings, strict=True)))

    stills = all(np.diff(recording.segment).all() for recording in recordings)
    if len(labels := gather(labelled)) < MIN_FRAMES or (seconds(driven) < MIN_SECONDS and not stills):
        raise InputError(
            f"too short to learn from: {seconds(kept):.1f} s ({len(labels)} frames) of usable driving"
            f"{f' on {road}' if road else ''}, and it takes {MIN_SECONDS:g} s and {MIN_FRAMES} frames; "
            "record a minute or two without breaks"
        )
    if not (start or geometry.lens):
        longest = int(np.argmax([rows.sum() for rows in kept]))
        sample = np.flatnonzero(kept[longest])[:: -(-kept[longest].sum() // SAMPLE)]
        gaze = choose_gaze(recordings[longest][sample], aims[longest][sample], geometry, settings.clutter)
    sights = list(map(gaze.of_recording, recordings))
    line = find_line(recordings, sights, geometry, road)
    by_line = bool(line) and settings.labels == "line" and not _are_corrections(recordings)
    if line and by_line:
        offsets = np.split(line.offset, np.cumsum(list(map(len, recordings)))[:-1])
        labels = gather(labels_in(each, plain, road, offset) for each, offset in zip(recordings, offsets, strict=True))
    roads = roads_in(recordings) if road is None else [road]
    only = roads[0] if len(roads) == 1 else ""
    imports = [*(start.imports if start else ()), *(recording.header.imported for recording in recordings)]
    labeller = _labeller(geometry, labels["aim"], start.reach if start else 0, pacing)
    place = Place(header, only, labeller, gaze, tuple(dict.fromkeys(filter(None, imports))))

    wheel, speed, throttle = (
        gather(getattr(each, name) for each in recordings) for name in ("steering", "speed", "throttle")
    )
    starts = gather(np.isin(range(len(each)), [run.start for run in each.stretches()]) for each in recordings)
    stretch = np.cumsum(starts | gather(np.diff(rows, prepend=False) for rows in kept))
    tenths = [_tenth(rows, geometry.aim_s * each.header.rate_hz) for rows, each in zip(kept, recordings, strict=True)]
    tested = np.concatenate([_later(whole, road, first) for whole in wholes])
    if not tested.any():
        tested = np.concatenate(
            [np.pad(rows, (0, len(whole) - len(rows))) for whole, rows in zip(wholes, tenths, strict=True)]
        )
    # It is replayed as `score` would, in the geometry of the whole recording.
    joined = Recording.joined(wholes).with_header(geometry=calibrate(wholes) if first < 1 or start else geometry)
    notes = replace(place.notes, seconds=seconds(kept), speed=_typical(speed), throttle=_typical(throttle), first=first)
    return Lesson(
        place,
        gather(sights),
        labels,
        wheel,
        stretch,
        gather(tenths),
        notes,
        recordings,
        joined,
        tested,
        start,
        line,
        by_line,
    )


def lessons_in(
    recordings: Sequence[Recording], first: float, start: Pilot | None, settings: Settings
) -> tuple[list[Lesson], list[InputError]]:
    """One for each road type, or one in all to go on from `start`; and why any other could not be made."""
    lessons, refusals = [], []
    for road in [None] if start else roads_in(recordings) or [""]:
        try:
            lessons.append(make_lesson(recordings, road, first=first, start=start, settings=settings))
        except InputError as error:
            refusals.append(error)
    return lessons, refusals


def _typical(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else None
