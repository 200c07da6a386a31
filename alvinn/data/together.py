"""What several recordings share, when they are to teach together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from sim.errors import InputError
from sim.road import named_apart, parse_road

_SAME_UNITS = 3  # two ranges further apart than this factor are not of one car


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
        elif (other.camera, other.vehicle) != (first.camera, first.vehicle):
            reason = "their car, geometry or delay differs, or is known for only some"
        else:
            continue
        raise InputError(f"the recordings' cameras do not match: {reason}; train a network on each")
    roads = {name: toml for recording in told_apart(recordings) for name, toml in recording.header.roads.items()}
    return replace(first, roads=roads)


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


def in_common_units(recordings: Sequence[Recording], earlier: Sequence[ImportOptions] = ()) -> list[Recording]:
    """An import fits a scale to its log's range. Logs of one car must share one: an earlier, or else the widest."""

    def reach(way: ImportOptions) -> float:
        return 1 / (way.steering_scale or 1)

    def alike(one: ImportOptions, other: ImportOptions) -> bool:
        centred = abs(one.as_logged(0) - other.as_logged(0)) < abs(reach(one)) / 4
        return one.format == other.format and centred and 1 / _SAME_UNITS < reach(one) / reach(other) < _SAME_UNITS

    ways = [way for each in recordings if (way := each.header.imported) and way.scale_found]
    ways, result = [*earlier, *sorted(ways, key=lambda way: -abs(reach(way)))], []
    for recording in recordings:
        own = recording.header.imported
        common = next(way for way in ways if alike(way, own)) if own and own.scale_found else None
        if own and common and (reach(own), own.as_logged(0)) != (reach(common), common.as_logged(0)):
            steering = (recording.steering * reach(own) + own.as_logged(0) - common.as_logged(0)) / reach(common)
            recording = replace(recording.with_header(imported=common, geometry=None), steering=steering.clip(-1, 1))
        result.append(recording)
    return result


def in_sign_of(recording: Recording, taught: Sequence[ImportOptions]) -> Recording:
    """The recording, with its log's steering in the sign in which a model's own logs of that format were read.

    An import brings every log to positive right. That would hide a mirrored camera or a reversed servo, since the servo
    gets the model's steering in the sign of the model's own logs.
    """
    own, geometry = recording.header.imported, recording.header.geometry
    scales = [way.steering_scale or 1 for way in taught if own and way.format == own.format]
    if not (own and scales) or any(scale * (own.steering_scale or 1) > 0 for scale in scales):
        return recording
    if geometry and "steering" not in geometry.guessed:
        car = geometry.vehicle
        geometry = replace(geometry, vehicle=replace(car, lock=-car.lock, centre=-car.centre))
    imported = replace(own, steering_scale=-(own.steering_scale or 1))
    return replace(recording.with_header(imported=imported, geometry=geometry), steering=-recording.steering)
