"""Builds a recording from logs: decodes the pictures, works out the times, and converts the steering."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from alvinn.calibration import calibrate
from alvinn.data.columns import filled
from alvinn.data.details import Details
from alvinn.data.files import PathLike
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.data.source import WHOLE, Crop, ImportOptions, Source
from alvinn.data.store import Header
from alvinn.importing import clock, mounting, units
from alvinn.importing.containers import Container
from alvinn.importing.layouts import Layout
from alvinn.importing.log import OTHER_CAMERA, Log
from alvinn.importing.pictures import OUTSIDE, Shot, UnreadableError, decode
from alvinn.importing.search import find_logs
from sim.arrays import Array
from sim.camera import FRAME_SHAPE
from sim.errors import InputError

Progress = Callable[[int, int], None]  # called with the number of rows done, and the total
SMEARED = "damaged video"  # why a frame that was decoded from a damaged one is erased
_NOT_ASKED = "outside the excerpt"
_BLACK = 16  # out of 255; 12-bit data that is read as 16-bit data is never brighter than this


Rows = Callable[[int, float], range]  # chooses some frames, given how many there are and their rate


class Excerpt(NamedTuple):
    """A request for only part of a log. The part may be too short to calibrate, so the caller gives its geometry."""

    rows: Rows
    geometry: Geometry


@dataclass(frozen=True, eq=False)
class Imported:
    """An imported recording, with a report of how it was read."""

    recording: Recording
    format: str
    skipped: dict[str, int]  # how many rows were left out, for each cause
    notes: list[str]
    shots: list[Shot]  # where each frame came from
    container: Container  # an archive stays unpacked for as long as this is kept
    first: int = 0  # how many frames come before an excerpt

    def whole(self, index: int) -> Image.Image | None:
        """A frame's full-size image, turned upright. Returns None if the image can no longer be read."""
        with suppress(UnreadableError):
            return Image.fromarray(self.recording.header.source.upright(decode(self.shots[index], seeking=True)))
        return None


def _decode_all(shots: list[Shot], like: Source, progress: Progress) -> tuple[Source, Array, Details, Array]:
    """Decode the pictures, with the crop and rotation of `like`, and keep those of the commonest size.

    Returns their source, their frames, their details, and a sample of small uncropped pictures for `mounting`. Each
    shot that is not kept is replaced in `shots` by its fault.
    """
    pixels = bytearray()
    details = Details()
    sources = {}  # the size of each decoded picture, by its index
    samples: list[Array] = []
    video = None
    for index, shot in enumerate(shots):
        if video and shot.video and shot.video is not video:
            video.close()
        video = shot.video or video
        try:
            if not shot.fault:
                picture = decode(shot)
                rows, columns = sources[index] = picture.shape[:2]
                frame, detail = like.sized(rows, columns).keep(picture)
                if len(samples) <= index * mounting.SAMPLES / len(shots):
                    samples.append(mounting.shrunk(like.upright(picture)))
                pixels += frame.data
                details.append(detail)
        except UnreadableError as cause:
            shots[index] = Shot(fault=str(cause))
        progress(index + 1, len(shots))
    rows, columns = max(sizes := Counter(sources.values()), key=sizes.__getitem__, default=FRAME_SHAPE[:2])
    frames = np.frombuffer(pixels, np.uint8).reshape(-1, *FRAME_SHAPE)
    if len(sizes) > 1:
        same = np.array([size == (rows, columns) for size in sources.values()])
        frames, details = frames[same], details[same]
        for index in np.array(list(sources))[~same]:
            shots[index] = Shot(fault="image of another size")
    return like.sized(rows, columns), frames, details, np.array(samples)


def _timing(logs: Sequence[Log], kept: Array, rate_hz: float | None, notes: list[str]) -> tuple[float, Array, Array]:
    """Return the frame rate, and each kept frame's time and segment. Any warning is appended to `notes`."""
    each_step = np.concatenate([np.full(len(log.shots), log.step_s) for log in logs])[kept]
    step_s = float(np.sort(each_step)[(len(kept) - 1) // 2])
    usual_hz = logs[0].layout.usual_rate_hz
    if rate_hz is None and not clock.is_possible(step_s):
        fault = "no clock" if np.isnan(step_s) else f"an impossible clock (frames {step_s * 1000:.3g} ms apart)"
        notes.append(f"The log has {fault}, so a rate of {usual_hz:g} Hz was assumed; --rate overrides that.")
    elif odd := [log for log in logs if clock.is_possible(log.step_s) and not 0.7 < log.step_s / step_s < 1.4]:
        notes.append(f"{odd[0].path} runs at {1 / odd[0].step_s:.3g} Hz, unlike the other logs; import it alone.")
    time, ends = (np.concatenate([getattr(log, name) for log in logs])[kept] for name in ("time", "ends"))
    steps = np.diff(time)
    ends = ends[1:] | (np.diff(kept) != 1)
    trusted = ~ends & np.isfinite(steps) & (rate_hz is None and clock.is_possible(step_s))
    rate_hz = rate_hz or (round(1 / step_s, 2) if clock.is_possible(step_s) else usual_hz)
    return rate_hz, np.cumsum([0, *np.where(trusted, steps, 1 / rate_hz)]), np.cumsum([0, *ends])


def _steering_from_clicks(path: Path, columns: Array, width: int) -> Array:
    """Convert the x of each clicked pixel to steering: −1 at the picture's left edge, and 1 at its right edge."""
    if len(columns) >= units.ONE_BEND and not columns.min() < width / 2 < columns.max():
        raise InputError(
            f"{path}: every click is on one side, so the numbers may not be pixels; use `import` with --steering-centre"
        )
    return columns / (width / 2) - 1


def _drop_outliers(shots: list[Shot], logged: Array, layout: Layout, given: ImportOptions) -> None:
    """Give a fault to each shot whose steering is far outside the log's usual range.

    This applies only when the range must be inferred from the log. Such a value is then a glitch, not a sharp bend.
    """
    usable = np.array([not shot.fault for shot in shots], bool)
    if usable.any() and not (given.steering_scale or layout.full_lock or layout.clicked):
        steering = units.trial_units(logged[usable], layout, given).steering(logged)
        for index in np.flatnonzero(usable & (np.abs(steering) > units.OVERSHOOT)):
            shots[index] = Shot(fault="steering out of range")


def _keep_excerpt(shots: list[Shot], logs: Sequence[Log], rows: Rows, given: ImportOptions) -> int:
    """Mark the shots outside the excerpt, so that they are not decoded. Returns how many usable shots precede it."""
    if not (usable := np.flatnonzero([not shot.fault for shot in shots])).size:
        return 0
    wanted = rows(len(usable), _timing(logs, usable, given.rate_hz, [])[0])
    for index in np.delete(usable, wanted):
        shots[index] = Shot(fault=_NOT_ASKED)
    return wanted.start


def _assemble(
    container: Container,
    crop: Crop | None,
    rotation: int,
    given: ImportOptions,
    progress: Progress,
    excerpt: Excerpt | None,
) -> Imported:
    logs, notes = find_logs(container, given)
    layout = logs[0].layout
    shots = [shot for log in logs for shot in log.shots]
    if len(logs) > 1:
        notes.append(f"{len(logs)} logs were found and joined.")
    notes += dict.fromkeys(note for log in logs for note in log.notes)
    logged = np.concatenate([log.steering for log in logs])
    speed = np.concatenate([log.speed for log in logs])
    throttle = np.concatenate([log.throttle for log in logs])
    _drop_outliers(shots, logged, layout, given)
    known_units = layout.sign and (layout.full_lock or given.steering_scale or not (np.abs(logged) > 1).any())
    excerpt = excerpt if known_units else None  # unknown units can only be found from the whole log
    first = _keep_excerpt(shots, logs, excerpt.rows, given) if excerpt else 0
    source, frames, details, samples = _decode_all(shots, Source(crop=crop or layout.crop, rotation=rotation), progress)
    skipped = Counter(shot.fault for shot in shots if shot.fault)
    skipped[OTHER_CAMERA] = sum(log.other_cameras for log in logs)
    if not (kept := np.flatnonzero([not shot.fault for shot in shots])).size:
        causes = ", ".join(f"{count} {cause}" for cause, count in (+skipped).most_common()) or "it is empty"
        hint = "; name a folder that holds both the log and its images" if OUTSIDE in skipped else ""
        raise InputError(f"{container.path}: this {layout.name} has no usable frame ({causes}){hint}")
    if not excerpt and max(frames.max(), samples.max()) <= _BLACK:
        raise InputError(
            f"{container.path}: the pictures are black. If they hold 10- or 12-bit data in 16-bit files, or "
            "floating-point numbers, save them with 8 bits from 0 to 255"
        )
    if turn := mounting.turn_needed(samples):
        how = "upside down" if turn == 180 else "on their side"
        notes.append(
            f"The pictures seem to be {how}. If they are, use `import` with --rotate {(rotation + turn) % 360}."
        )
    erasures = [SMEARED if shot.video and shot.frame in shot.video.smeared else "" for shot in shots]
    erased = np.array(erasures, object)[kept]
    if smeared := np.count_nonzero(erased != ""):
        notes.append(f"{smeared} frames after damage in the video may be smeared, so they are kept but erased.")

    rate_hz, time, segment = _timing(logs, kept, given.rate_hz, notes)
    logged = logged[kept]
    if layout.clicked and given.steering_centre is None:
        logged = _steering_from_clicks(container.path, logged, source.columns)
    trial = units.trial_units(logged, layout, given)
    steering = trial.steering(logged).clip(-1, 1)
    columns = filled(
        frames, steering=steering, speed=speed[kept], throttle=throttle[kept], time=time, segment=segment, erased=erased
    )
    header = Header(rate_hz, source, name=container.name, imported=replace(given, format=layout.name))
    recording = Recording(**columns, header=header, details=details if source.has_detail else None)

    # If the layout does not fix the steering's sign, the logs may disagree on it. They are then calibrated as parts.
    edges = np.searchsorted(kept, np.cumsum([0, *(len(log.shots) for log in logs)])).tolist()
    parts = [recording[start:stop] for start, stop in pairwise(edges) if start < stop]
    geometry = excerpt.geometry if excerpt else calibrate(recording if layout.sign else parts)
    try:
        settled = trial if excerpt else units.settle(logged, layout, given, trial, geometry, notes.append)
    except InputError as error:
        guesses = "".join(f". {note}" for note in notes if "for the steering" in note)
        raise InputError(f"{container.path}: {error}{guesses}") from error
    options = replace(
        given,
        format=layout.name,
        steering_scale=given.steering_scale or (None if settled.scale == 1 else settled.scale),
        steering_centre=settled.centre or given.steering_centre,
        scale_found=not (given.steering_scale or layout.full_lock),
    )
    header = replace(header, imported=options, geometry=trial.carried(geometry, settled))
    recording = replace(recording, steering=settled.steering(logged).clip(-1, 1), header=header)
    notes = list(map(container.as_shown, notes))
    return Imported(recording, layout.name, dict(+skipped), notes, [shots[index] for index in kept], container, first)


def identify(container: Container, ways: Sequence[ImportOptions]) -> tuple[str, Source | None]:
    """Return a log's format, and the size of its first readable image.

    `ways` are options to try first, because the log may be unreadable without their columns or rate.
    """
    with container.explaining():
        for way in dict.fromkeys(way for way in ways if way.columns or way.rate_hz):
            with suppress(InputError):
                logs, _ = find_logs(container, way)
                break
        else:
            logs, _ = find_logs(container, ImportOptions())
    for shot in (shot for log in logs for shot in log.shots if not shot.fault):
        with suppress(UnreadableError):
            rows, width, _ = decode(shot).shape
            return logs[0].layout.name, Source(rows, width)
    return logs[0].layout.name, None


def import_recording(
    path: PathLike | Container,
    *,
    crop: Crop | None = None,
    rotate: int = 0,
    steering_scale: float | None = None,
    steering_centre: float | None = None,
    rate_hz: float | None = None,
    horizon: float | None = None,
    columns: str = "",
    progress: Progress = lambda done, rows: None,
    excerpt: Excerpt | None = None,
) -> Imported:
    """Import every usable frame of a log, a folder or an archive, and calibrate the recording.

    Without `crop`, the default crop of the log's layout is used. docs/import.md describes the options.
    """
    checked = Source(crop=crop or WHOLE, rotation=rotate)
    given = ImportOptions("", steering_scale, steering_centre, rate_hz, horizon, columns)
    container = path if isinstance(path, Container) else Container(Path(path))
    with container.explaining(), np.errstate(all="ignore"):
        return _assemble(container, crop and checked.crop, rotate, given, progress, excerpt)
