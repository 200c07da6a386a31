"""Turns recordings into a lesson: the labelled frames that one network learns from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.geometry import Geometry
from alvinn.data.recording import NETWORK, Recording
from alvinn.data.together import common_header, in_common_units, in_sign_of, roads_in, told_apart
from alvinn.driving.pilot import Pilot
from alvinn.model.history import Notes
from alvinn.model.roi import RegionOfInterest
from alvinn.training.context import Context
from alvinn.training.fine_tuning import check_car, geometry_after
from alvinn.training.holdout import every_tenth_block, frames_to_test
from alvinn.training.labels.recordings import labeller_for, labels_in, profile_of
from alvinn.training.labels.speed_profile import choose_code
from alvinn.training.labels.steering import Labeller
from alvinn.training.labels.usual_line import UsualLine, find_line, sized_by_lane
from alvinn.training.preprocessing import SAMPLE, choose_roi
from alvinn.training.settings import DEFAULTS, Settings
from sim.arrays import Array
from sim.errors import InputError

MIN_SECONDS, MIN_FRAMES = 5.0, 30  # a shorter lesson leaves nothing to hold out


@dataclass(frozen=True, eq=False)
class Lesson:
    context: Context
    frames: Array  # ROI frames: the region of interest, resampled to 30×32
    labels: Array  # each frame's look-ahead point and pace; see LABEL in labels/steering.py
    wheel: Array  # the steering as recorded
    stretch: Array  # a number for each frame, which changes at every break in the driving
    held_out: Array  # a mask of the frames that are not trained on
    notes: Notes
    recordings: Sequence[Recording]
    whole: Recording  # everything that was recorded, joined end to end
    tested: Array  # a mask of the frames of `whole` that the network is tested on
    start: Pilot | None  # the model to fine-tune, if any
    line: UsualLine | None  # the teacher's usual line in `recordings`, if one was found
    by_line: bool  # whether the labels steer for that line

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def mirrored(self) -> bool:
        """Whether training mirrors half of the frames, which needs a road that is symmetrical about the line."""
        return bool(self.by_line and self.line and self.line.symmetrical)

    @property
    def unseen(self) -> Recording:
        """The part of the recordings that the network is tested on."""
        return self.whole[self.tested]

    @property
    def rate_hz(self) -> float:
        return self.context.header.rate_hz

    @cached_property
    def training(self) -> Array:
        """The indices of the frames that are trained on."""
        return np.flatnonzero(~self.held_out)

    @property
    def steering(self) -> Array:
        """The steering that each frame teaches."""
        return self.context.labeller.steering(self.labels["lookahead"])


def _are_corrections(recordings: Sequence[Recording]) -> bool:
    """Whether a network drove most of the frames, so that the teacher only corrected it.

    Corrections are driven wherever the network went wrong, so they have no usual line.
    """
    return bool(np.concatenate([each.driver == NETWORK for each in recordings]).mean() > 0.5)


class _Selection(NamedTuple):
    """Some of the frames of several recordings, chosen by one mask for each recording."""

    recordings: Sequence[Recording]
    masks: Sequence[Array]

    def of(self, columns: Iterable[Array]) -> Array:
        """Take one array for each recording, and join their selected rows end to end."""
        return np.concatenate([column[mask] for column, mask in zip(columns, self.masks, strict=True)])

    def column(self, name: str) -> Array:
        return self.of(getattr(each, name) for each in self.recordings)

    @property
    def size(self) -> int:
        return sum(int(mask.sum()) for mask in self.masks)

    @property
    def seconds(self) -> float:
        return float(sum(mask.sum() / each.header.rate_hz for each, mask in zip(*self, strict=True)))

    @property
    def stretch(self) -> Array:
        """A number for each frame, which changes wherever the selected driving is not continuous."""
        starts = (np.isin(range(len(each)), [run.start for run in each.stretches()]) for each in self.recordings)
        return np.cumsum(self.of(starts) | self.of(np.diff(mask, prepend=False) for mask in self.masks))


def _in_common_terms(recordings: Sequence[Recording], start: Pilot | None) -> Sequence[Recording]:
    """Convert the recordings to one steering unit and sign: those of the `start` model, if there is one."""
    header = common_header(recordings)
    if start:
        check_car(start, header)
        recordings = [in_sign_of(each, start.imports) for each in recordings]
    return told_apart(in_common_units(recordings, start.imports if start else ()))


def _geometry_and_roi(recordings: Sequence[Recording], start: Pilot | None) -> tuple[Geometry, RegionOfInterest]:
    found = calibrate(recordings)
    if not start:
        return sized_by_lane(found, max(recordings, key=len))
    seconds = sum(each.seconds for each in recordings)
    return geometry_after(start, common_header(recordings), found, seconds), start.roi


def _check_length(usable: _Selection, road: str | None) -> None:
    recordings = usable.recordings
    driven = _Selection(recordings, [each.learnable & (road is None or each.road == road) for each in recordings])
    stills = all(np.diff(each.segment).all() for each in recordings)
    if usable.size < MIN_FRAMES or (driven.seconds < MIN_SECONDS and not stills):
        on_road = f" on {road}" if road else ""
        raise InputError(
            f"the lesson is too short to learn from: it has {usable.seconds:.1f} s ({usable.size} frames) of usable "
            f"driving{on_road}, and training needs {MIN_SECONDS:g} s and {MIN_FRAMES} frames; "
            "record a minute or two without breaks"
        )


def _best_roi(usable: _Selection, labels: Sequence[Array], geometry: Geometry, clutter: bool) -> RegionOfInterest:
    """Choose the region of interest, judging by a sample of the longest recording."""
    longest = int(np.argmax([mask.sum() for mask in usable.masks]))
    rows = np.flatnonzero(usable.masks[longest])
    rows = rows[:: math.ceil(len(rows) / SAMPLE)]
    return choose_roi(usable.recordings[longest][rows], labels[longest]["lookahead"][rows], geometry, clutter)


def _context(
    recordings: Sequence[Recording], road: str | None, labeller: Labeller, roi: RegionOfInterest, start: Pilot | None
) -> Context:
    roads = roads_in(recordings) if road is None else [road]
    imports = [*(start.imports if start else ()), *(each.header.imported for each in recordings)]
    only_road = roads[0] if len(roads) == 1 else ""
    return Context(common_header(recordings), only_road, labeller, roi, tuple(dict.fromkeys(filter(None, imports))))


def make_lesson(
    wholes: Sequence[Recording],
    road: str | None = None,
    *,
    first: float = 1.0,
    start: Pilot | None = None,
    settings: Settings = DEFAULTS,
) -> Lesson:
    """Calibrate, label and split the learnable frames on `road`, or on every road.

    Only the `first` share of each whole recording is used. With `start`, the lesson fine-tunes that model.
    """
    wholes = _in_common_terms(wholes, start)
    recordings = [whole if first == 1 else whole[: int(first * len(whole))] for whole in wholes]
    geometry, roi = _geometry_and_roi(recordings, start)

    # The frames are first labelled by the car's path, which shows which of them have a look-ahead point at all.
    code = (start.pace if start else choose_code(recordings, geometry)) if settings.paced else None
    profile = profile_of(recordings, geometry, code, road, start)
    plain = Labeller(geometry, profile=profile, by_wheel=settings.labels == "wheel")
    labels = [labels_in(each, plain, road) for each in recordings]
    usable = _Selection(recordings, [np.isfinite(each["lookahead"]) for each in labels])
    _check_length(usable, road)

    if not (start or geometry.lens):
        roi = _best_roi(usable, labels, geometry, settings.clutter)
    roi_frames = list(map(roi.of_recording, recordings))
    line = find_line(recordings, roi_frames, geometry, road)
    by_line = bool(line) and settings.labels == "line" and not _are_corrections(recordings)
    if line and by_line:
        offsets = np.split(line.offset, np.cumsum(list(map(len, recordings)))[:-1])
        labels = [labels_in(each, plain, road, offset) for each, offset in zip(recordings, offsets, strict=True)]

    labeller = labeller_for(geometry, usable.of(labels)["lookahead"], start.reach if start else 0, profile)
    context = _context(recordings, road, labeller, roi, start)
    held_out = [
        every_tenth_block(mask, geometry.lookahead_s * each.header.rate_hz) for each, mask in zip(*usable, strict=True)
    ]
    speed, throttle = _typical(usable.column("speed")), _typical(usable.column("throttle"))
    return Lesson(
        context=context,
        frames=usable.of(roi_frames),
        labels=usable.of(labels),
        wheel=usable.column("steering"),
        stretch=usable.stretch,
        held_out=usable.of(held_out),
        notes=replace(context.notes, seconds=usable.seconds, speed=speed, throttle=throttle, first=first),
        recordings=recordings,
        # The verdict replays this recording as `score` would, so the geometry must be that of the whole recording.
        whole=Recording.joined(wholes).with_header(geometry=calibrate(wholes) if first < 1 or start else geometry),
        tested=frames_to_test(wholes, road, first, held_out),
        start=start,
        line=line,
        by_line=by_line,
    )


def lessons_in(
    recordings: Sequence[Recording], first: float, start: Pilot | None, settings: Settings
) -> tuple[list[Lesson], list[InputError]]:
    """Make a lesson for each road type, or a single lesson when fine-tuning `start`.

    Returns the lessons, and the error for each lesson that could not be made.
    """
    lessons, refusals = [], []
    for road in [None] if start else roads_in(recordings) or [""]:
        try:
            lessons.append(make_lesson(recordings, road, first=first, start=start, settings=settings))
        except InputError as error:
            refusals.append(error)
    return lessons, refusals


def _typical(values: Array) -> float | None:
    """Return the median of the known values, or None if there are none."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else None
