"""From logs to a recording: decode the pictures, keep the time, and settle the steering."""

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

Progress = Callable[[int, int], None]  # called with the rows that are done, and all the rows
SMEARED = "damaged video"  # the cause of an erasure
_NOT_ASKED = "outside the excerpt"
_BLACK = 16  # of 255: the most that 12 bits can give when they are read as 16


Rows = Callable[[int, float], range]  # chooses some frames, given how many there are and their rate


class Excerpt(NamedTuple):
    """Asks for only a part of a log. A part may be too short to calibrate, so its geometry is given."""

    rows: Rows
    geometry: Geometry


@dataclass(frozen=True, eq=False)
class Imported:
    recording: Recording
    format: str
    skipped: dict[str, int]  # by cause
    notes: list[str]
    shots: list[Shot]  # where each frame came from
    container: Container  # an archive stays unpacked for as long as this is kept
    first: int = 0  # how many frames come before an excerpt

    def whole(self, index: int) -> Image.Image | None:
        """A frame as the camera took it, but upright, if it can still be read."""
        with suppress(UnreadableError):
            return Image.fromarray(self.recording.header.source.upright(decode(self.shots[index], seeking=True)))
        return None


def _decode_all(shots: list[Shot], like: Source, progress: Progress) -> tuple[Source, Array, Details, Array]:
    """The pictures of the commonest size, and some small uncropped ones. Every other shot is given its fault."""
    pixels, details, sources, video, samples = bytearray(), Details(), {}, None, list[Array]()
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
    """The rate, and each kept frame's time and segment."""
    each_step = np.concatenate([np.full(len(log.shots), log.step_s) for log in logs])[kept]
    step_s, usual_hz = float(np.sort(each_step)[(len(kept) - 1) // 2]), logs[0].layout.usual_rate_hz
    if rate_hz is None and not clock.is_possible(step_s):
        fault = "no clock" if np.isnan(step_s) else f"an impossible clock (frames {step_s * 1000:.3g} ms apart)"
        notes.append(f"It has {fault}, so it was taken to be {usual_hz:g} Hz; --rate overrides that.")
    elif odd := [log for log in logs if clock.is_possible(log.step_s) and not 0.7 < log.step_s / step_s < 1.4]:
        notes.append(f"{odd[0].path} runs at {1 / odd[0].step_s:.3g} Hz, unlike the rest; it is best imported alone.")
    time, ends = (np.concatenate([getattr(log, name) for log in logs])[kept] for name in ("time", "ends"))
    steps, ends = np.diff(time), ends[1:] | (np.diff(kept) != 1)
    trusted = ~ends & np.isfinite(steps) & (rate_hz is None and clock.is_possible(step_s))
    rate_hz = rate_hz or (round(1 / step_s, 2) if clock.is_possible(step_s) else usual_hz)
    return rate_hz, np.cumsum([0, *np.where(trusted, steps, 1 / rate_hz)]), np.cumsum([0, *ends])


def _of_clicks(path: Path, columns: Array, width: int) -> Array:
    if len(columns) >= units.ONE_BEND and not columns.min() < width / 2 < columns.max():
        raise InputError(
            f"{path}: every click is on one side, so they may not be pixels; use `import` with --steering-centre"
        )
    return columns / (width / 2) - 1


def _drop_strays(shots: list[Shot], logged: Array, layout: Layout, given: ImportOptions) -> None:
    """Where the range is only what the log makes it, a value far outside that is a glitch and no sharp bend."""
    sound = np.array([not shot.fault for shot in shots], bool)
    if sound.any() and not (given.steering_scale or layout.full_lock or layout.clicked):
        steering = units.trial_units(logged[sound], layout, given).steering(logged)
        for index in np.flatnonzero(sound & (np.abs(steering) > units.OVERSHOOT)):
            shots[index] = Shot(fault="steering out of range")


def _keep_excerpt(shots: list[Shot], logs: Sequence[Log], rows: Rows, given: ImportOptions) -> int:
    """Mark the other shots, so that they are not decoded. Returns how many sound ones come before the excerpt."""
    if not (sound := np.flatnonzero([not shot.fault for shot in shots])).size:
        return 0
    wanted = rows(len(sound), _timing(logs, sound, given.rate_hz, [])[0])
    for index in np.delete(sound, wanted):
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
    layout, shots = logs[0].layout, [shot for log in logs for shot in log.shots]
    notes += [f"It has {len(logs)} logs, which were joined."] * (len(logs) > 1)
    notes += dict.fromkeys(note for log in logs for note in log.notes)
    logged, speed, throttle = (
        np.concatenate([getattr(log, name) for log in logs]) for name in ("steering", "speed", "throttle")
    )
    _drop_strays(shots, logged, layout, given)
    known_units = layout.sign and (layout.full_lock or given.steering_scale or not (np.abs(logged) > 1).any())
    excerpt = excerpt if known_units else None  # it takes the whole log to find its units
    first = _keep_excerpt(shots, logs, excerpt.rows, given) if excerpt else 0
    source, frames, details, samples = _decode_all(shots, Source(crop=crop or layout.crop, rotation=rotation), progress)
    skipped = Counter(shot.fault for shot in shots if shot.fault)
    skipped[OTHER_CAMERA] = sum(log.other_cameras for log in logs)
    if not (kept := np.flatnonzero([not shot.fault for shot in shots])).size:
        causes = ", ".join(f"{count} {cause}" for cause, count in (+skipped).most_common()) or "it is empty"
        hint = "; name a folder that holds both the log and its images" * (OUTSIDE in skipped)
        raise InputError(f"{container.path}: this {layout.name} has no usable frame ({causes}){hint}")
    if max(frames.max(), samples.max()) <= _BLACK:
        raise InputError(
            f"{container.path}: its pictures are black. If they hold 10- or 12-bit data in 16-bit files, or "
            "floating-point numbers, save them with 8 bits from 0 to 255"
        )
    if turn := mounting.turn_needed(samples):
        how = "upside down" if turn == 180 else "on their side"
        notes.append(
            f"Its pictures seem to be {how}. If they are, use `import` with --rotate {(rotation + turn) % 360}."
        )
    erased = np.array([SMEARED * bool(each.video and each.frame in each.video.smeared) for each in shots], object)[kept]
    if smeared := np.count_nonzero(erased != ""):
        notes.append(f"{smeared} frames after damage in the video may be smeared, so they are kept but erased.")

    rate_hz, time, segment = _timing(logs, kept, given.rate_hz, notes)
    logged = logged[kept]
    if layout.clicked and given.steering_centre is None:
        logged = _of_clicks(container.path, logged, source.columns)
    trial = units.trial_units(logged, layout, given)
    steering = trial.steering(logged).clip(-1, 1)
    columns = filled(
        frames, steering=steering, speed=speed[kept], throttle=throttle[kept], time=time, segment=segment, erased=erased
    )
    header = Header(rate_hz, source, name=container.name, imported=replace(given, format=layout.name))
    recording = Recording(**columns, header=header, details=details if source.has_detail else None)

    # Logs with no convention are calibrated as the parts they are, in case they steer in opposite signs.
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
    """A log's format, and the size of its first good image. One of `ways` may be needed to read it."""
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
    """Every good frame of a log, a folder or an archive, calibrated. Without `crop`, its layout gives one."""
    checked = Source(crop=crop or WHOLE, rotation=rotate)
    given = ImportOptions("", steering_scale, steering_centre, rate_hz, horizon, columns)
    container = path if isinstance(path, Container) else Container(Path(path))
    with container.explaining(), np.errstate(all="ignore"):
        return _assemble(container, crop and checked.crop, rotate, given, progress, excerpt)
