"""Checks that several recordings can train one network, and makes their road names and steering units agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from sim.errors import InputError
from sim.road import named_apart, parse_road

_MAX_RATIO = 3  # two logs whose steering ranges differ by this factor or more are not from one car


def common_header(recordings: Sequence[Recording]) -> Header:
    """Return the header that the recordings share. Recordings from different cameras cannot train one network."""
    if not recordings:
        raise InputError("training needs at least one recording")
    if not all(isinstance(recording, Recording) for recording in recordings):
        raise InputError("training takes recordings: Recording.open(path), or import_recording(folder).recording")
    first = recordings[0].header
    for other in (recording.header for recording in recordings[1:]):
        if other.source != first.source:
            reason = f"one has {first.source} and another {other.source}"
        elif (other.camera, other.vehicle) != (first.camera, first.vehicle):
            reason = "their car, geometry or delay differs, or is known for only some of them"
        else:
            continue
        raise InputError(f"the recordings' cameras do not match: {reason}; train a network on each")
    roads = {name: toml for recording in told_apart(recordings) for name, toml in recording.header.roads.items()}
    return replace(first, roads=roads)


def told_apart(recordings: Sequence[Recording]) -> list[Recording]:
    """Return the recordings with their roads renamed, so that two different roads never share a name."""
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
    """Return the recordings with the same steering scale for all logs from one car.

    An import fits a scale to the range of its own log, so two logs from one car may get different scales. The shared
    scale comes from a matching `earlier` import if there is one, and otherwise from the log with the widest range.
    """

    def span(options: ImportOptions) -> float:
        """Return the distance from centre to full lock, in the log's own units."""
        return 1 / (options.steering_scale or 1)

    def same_car(one: ImportOptions, other: ImportOptions) -> bool:
        centred = abs(one.as_logged(0) - other.as_logged(0)) < abs(span(one)) / 4
        return one.format == other.format and centred and 1 / _MAX_RATIO < span(one) / span(other) < _MAX_RATIO

    fitted = [options for each in recordings if (options := each.header.imported) and options.scale_found]
    candidates = [*earlier, *sorted(fitted, key=lambda options: -abs(span(options)))]
    result = []
    for recording in recordings:
        own = recording.header.imported
        common = next(options for options in candidates if same_car(options, own)) if own and own.scale_found else None
        if own and common and (span(own), own.as_logged(0)) != (span(common), common.as_logged(0)):
            steering = (recording.steering * span(own) + own.as_logged(0) - common.as_logged(0)) / span(common)
            recording = replace(recording.with_header(imported=common, geometry=None), steering=steering.clip(-1, 1))
        result.append(recording)
    return result


def in_sign_of(recording: Recording, taught: Sequence[ImportOptions]) -> Recording:
    """Return the recording with its log read in the same steering sign as a model's own logs of that format.

    `taught` says how the model's logs were imported. An import makes positive steering turn right in every log. That
    would hide a mirrored camera or a reversed servo, because the servo gets the model's steering in the sign of the
    model's own logs.
    """
    own = recording.header.imported
    geometry = recording.header.geometry
    scales = [options.steering_scale or 1 for options in taught if own and options.format == own.format]
    if not (own and scales) or any(scale * (own.steering_scale or 1) > 0 for scale in scales):
        return recording
    if geometry and "steering" not in geometry.guessed:
        car = geometry.vehicle
        geometry = replace(geometry, vehicle=replace(car, lock=-car.lock, centre=-car.centre))
    imported = replace(own, steering_scale=-(own.steering_scale or 1))
    return replace(recording.with_header(imported=imported, geometry=geometry), steering=-recording.steering)
