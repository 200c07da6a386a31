"""From recordings to the labelled frames that one network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from alvinn.learn.labels import label_stretch
from alvinn.pilot.history import Notes
from sim.arrays import Array
from sim.errors import InputError
from sim.road import named_apart, parse_road

MIN_SECONDS = 5.0
MIN_FRAMES = 30
HELD_OUT_S = 3.0  # neighbouring frames are near copies, so validation takes blocks of time, not frames


@dataclass(frozen=True, eq=False)
class Lesson:
    frames: Array
    labels: Array  # see `label_stretch`
    wheel: Array  # the steering as recorded
    stretch: Array  # changes wherever the driving is not continuous
    header: Header  # of the first recording; its camera is None unless the labels are aim points
    road: str
    notes: Notes
    imports: tuple[ImportOptions, ...]

    @property
    def name(self) -> str:
        return self.road or self.header.name or "network"

    def __len__(self) -> int:
        return len(self.frames)

    def held_out(self) -> Array:
        """A mask of every tenth block of time, ending with the last."""
        block = max(1, min(round(HELD_OUT_S * self.header.rate_hz), len(self) // 10))
        return np.asarray(np.arange(len(self))[::-1] // block % 10 == 0)


def common_header(recordings: Sequence[Recording]) -> Header:
    """What the recordings share. Cameras that do not match cannot teach one network."""
    if not recordings:
        raise InputError("training needs at least one recording")
    if not all(isinstance(recording, Recording) for recording in recordings):
        raise InputError("training takes recordings: Recording.open(path), or import_recording(folder).recording")
    first = recordings[0].header
    for other in (recording.header for recording in recordings[1:]):
        if other.source != first.source:
            reason = f"one has {first.source} and another {other.source}"
        elif other.camera != first.camera:
            reason = "their geometry differs, or is known for only some"
        else:
            continue
        raise InputError(f"the recordings' cameras do not match: {reason}; train a network on each")
    measured = all(np.isfinite(recording.speed[recording.learnable]).all() for recording in recordings)
    roads = {name: toml for recording in told_apart(recordings) for name, toml in recording.header.roads.items()}
    return replace(first, camera=first.camera if measured else None, roads=roads)


def told_apart(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings, with a name of its own for each road that differs."""
    renamed = iter(named_apart([parse_road(*road) for each in recordings for road in each.header.roads.items()]))
    result = []
    for recording in recordings:
        roads = {name: next(renamed) for name in recording.header.roads}
        column = np.array([roads[name].name if name in roads else name for name in recording.road], object)
        header = replace(recording.header, roads={road.name: road.toml for road in roads.values()})
        result.append(replace(recording, road=column, header=header) if roads else recording)
    return result


def roads_in(recordings: Sequence[Recording]) -> list[str]:
    return list(dict.fromkeys(road for recording in told_apart(recordings) for road in recording.roads))


def make_lesson(recordings: Sequence[Recording], road: str | None = None) -> Lesson:
    """The learnable frames on `road`, or on every road."""
    header, recordings = common_header(recordings), told_apart(recordings)
    parts, seconds, numbers = [], 0.0, count()
    for recording in recordings:
        rate_hz = recording.header.rate_hz
        labels = np.full(len(recording), np.nan, complex if header.camera else float)
        stretch = np.zeros(len(recording), int)
        for run in recording.stretches():
            stretch[run] = next(numbers)
            labels[run] = label_stretch(recording.steering[run], recording.speed[run], rate_hz, bool(header.camera))
        keep = np.isfinite(labels) & (True if road is None else recording.road == road)
        columns = (recording.frames, labels, recording.steering, stretch, recording.speed, recording.throttle)
        parts.append([column[keep] for column in columns])
        seconds += keep.sum() / rate_hz
    frames, labels, wheel, stretch, speed, throttle = map(np.concatenate, zip(*parts, strict=True))
    if seconds < MIN_SECONDS or len(frames) < MIN_FRAMES:
        raise InputError(
            f"too short to learn from: {seconds:.1f} s ({len(frames)} frames) of usable driving"
            f"{f' on {road}' if road else ''}, and it takes {MIN_SECONDS:g} s and {MIN_FRAMES} frames; "
            "record a minute or two without breaks"
        )
    roads = roads_in(recordings) if road is None else [road]
    road = roads[0] if len(roads) == 1 else ""
    notes = Notes(float(seconds), _typical(speed), _typical(throttle), road_toml=header.roads.get(road))
    imports = tuple(dict.fromkeys(filter(None, (recording.header.imported for recording in recordings))))
    return Lesson(frames, labels, wheel, stretch, header, road, notes, imports)


def _typical(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else None
