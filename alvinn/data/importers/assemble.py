"""From a log of any format to a recording: find it, open its images, and settle its steering and its clock."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from alvinn.data.files import PathLike
from alvinn.data.importers.log import PLAIN, UDACITY, Entry, Log, check_length
from alvinn.data.importers.tables import read_dashcam, read_table
from alvinn.data.importers.tubs import read_tub_v1, read_tub_v2
from alvinn.data.recording import Recording
from alvinn.data.source import Crop, ImportOptions, Source
from alvinn.data.store import Header
from sim.arrays import Array
from sim.errors import InputError

POSSIBLE_RATES_HZ = (1, 125)
GAP_S = 0.5
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "WEBP")  # Pillow would hand some others to outside programs
_OVERSHOOT = 1.05  # a stick may read a little past its end


class Imported(NamedTuple):
    recording: Recording
    format: str
    skipped: dict[str, int]  # by cause
    notes: list[str]
    images: list[Path]  # each frame's own


class _SkipError(Exception):
    """This entry is left out; the message is the cause."""


def find_log(path: Path) -> Log:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file() and path.name not in ("manifest.json", "meta.json"):
        if path.suffix.lower() == ".zip":
            raise InputError(f"{path} is an archive; unpack it and name the folder")
        return read_dashcam(path) if path.name == "data.txt" else read_table(path)
    folder = path if path.is_dir() else path.parent
    if (folder / "manifest.json").exists() or any(folder.glob("catalog_*.catalog")):
        return read_tub_v2(folder)
    if any(folder.glob("record_*.json")):
        return read_tub_v1(folder)
    logs = [log for name in ("driving_log.csv", "data.txt") if (log := folder / name).is_file()]
    logs = logs[:1] or sorted(log for log in folder.glob("[!.]*.[cC][sS][vV]") if log.is_file())
    if len(logs) > 1:
        raise InputError(f"{folder} has several CSV files; name the one to read, such as {logs[0]}")
    if not logs:
        raise InputError(
            f"{folder} has no driving_log.csv, Donkey Car tub, data.txt or CSV file in it; name the folder that does"
        )
    return find_log(logs[0])


def _locate(log: Log, root: Path, written: str) -> Path:
    """An absolute path is from another machine, so ever shorter tails of it are tried under the log's folder."""
    parts = [part for part in re.split(r"[\\/]", written) if part]
    tails = [parts]
    if log.format is UDACITY:
        tails = [parts[-1:]]
    elif re.match(r"[\\/]|[A-Za-z]:", written):
        tails = [parts[start:] for start in range(max(len(parts) - 8, int(":" in written[:2])), len(parts))]
    for tail in tails:
        for folder in log.format.image_folders:
            if ".." in tail or not (path := root.joinpath(folder, *tail).resolve()).is_relative_to(root):
                raise _SkipError("image outside the folder")
            if path.is_file():
                return path
    raise _SkipError("missing image")


def _load(log: Log, root: Path, entry: Entry, crop: Crop) -> tuple[Path, Source, Array, bytes]:
    if entry.skip:
        raise _SkipError(entry.skip)
    try:
        path = _locate(log, root, entry.image)
        if not path.stat().st_size:
            raise _SkipError("empty image")
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_IMAGE_FORMATS) as image:
            source = Source(image.height, image.width, crop)
            return path, source, *source.keep(image)
    except (InputError, Image.DecompressionBombError) as error:
        raise _SkipError("image too large") from error
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        raise _SkipError("cut or unreadable image") from error


def _settle_steering(log: Log, scale: float | None, centre: float | None) -> None:
    """Bring the entries' steering into −1..1, or refuse if its units are in doubt."""
    raw = np.array([entry.steering for entry in log.entries if not entry.skip])
    if not raw.size:
        return
    scale = log.format.steering_scale if scale is None else scale
    span = f"{log.folder}: the steering runs from {raw.min():g} to {raw.max():g}"
    halfway = len(raw) >= 100 and raw.min() >= 0 and raw.std() > 0.03 and 0.4 < np.median(raw) < 0.6
    if centre is None and (raw.min() > 20 or (halfway and log.format is PLAIN)):
        both = " and --steering-scale" * (scale is None)
        raise InputError(f"{span}, so straight ahead may not be 0; use `import` with --steering-centre{both}")
    beyond = int((np.abs((raw - (centre or 0)) * (scale or 1)) > _OVERSHOOT).sum())
    if scale is None and beyond > max(1, len(raw) / 200):
        raise InputError(
            f"{span}, not -1 to 1; use `import` with --steering-scale, "
            f"such as {1 / np.abs(raw - (centre or 0)).max():.3g}"
        )
    if scale is not None:
        clipped = f", and {beyond} values beyond it were clipped" if beyond else ""
        full = (centre or 0) + 1 / scale
        log.notes.append(f"Steering was multiplied by {scale:.4g}, so {full:.4g} is full right{clipped}.")
    for index, entry in enumerate(log.entries):
        steering = (entry.steering - (centre or 0)) * (scale or 1)
        stray = "steering out of range" * (scale is None and abs(steering) > _OVERSHOOT)
        log.entries[index] = entry._replace(steering=min(max(steering, -1), 1), skip=entry.skip or stray)


def _clock(log: Log, kept: Sequence[int], rate_hz: float | None) -> tuple[float, Array, Array]:
    """The rate, and each kept frame's time and segment."""
    entries = [log.entries[index] for index in kept]
    with np.errstate(all="ignore"):
        steps = np.diff([entry.time for entry in entries])
    neighbours = np.diff(kept) == 1
    known = steps[np.isfinite(steps) & neighbours]
    step = float(np.median(known)) if len(known) > neighbours.sum() / 2 else np.nan
    possible = 1 / POSSIBLE_RATES_HZ[1] <= step <= 1 / POSSIBLE_RATES_HZ[0]
    if rate_hz is None and not possible:
        fault = "has no clock" if np.isnan(step) else f"has an impossible clock (frames {step * 1000:.3g} ms apart)"
        log.notes.append(f"It {fault}, so it was taken to be {log.format.usual_rate_hz:g} Hz; --rate overrides that.")
    gaps = (steps < 0) | (steps > max(GAP_S, 4 * step)) if step > 0 else np.zeros(len(steps), bool)
    sessions = np.array([a.session != b.session for a, b in pairwise(entries)], bool)
    ends = gaps | ~neighbours | sessions
    trusted = ~ends & np.isfinite(steps) & (rate_hz is None and possible)
    rate_hz = rate_hz or (round(1 / step, 2) if possible else log.format.usual_rate_hz)
    time = np.cumsum(np.concatenate([[0], np.where(trusted, steps, 1 / rate_hz)]))
    return rate_hz, time, np.cumsum(np.concatenate([[0], ends]))


def identify(path: PathLike) -> tuple[str, Source | None]:
    """A log's format, and the size of its first good image."""
    log = find_log(Path(path))
    for entry in log.entries:
        with suppress(_SkipError):
            return log.format.name, _load(log, log.folder.resolve(), entry, log.format.crop)[1]
    return log.format.name, None


def import_recording(
    path: PathLike,
    *,
    crop: Crop | None = None,
    steering_scale: float | None = None,
    steering_centre: float | None = None,
    rate_hz: float | None = None,
    horizon: float | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Imported:
    """Every good frame of a log or its folder. Without `crop`, its format gives one."""
    crop = crop and Source(crop=crop).crop
    options = ImportOptions("", steering_scale, steering_centre, rate_hz, horizon)
    log = find_log(Path(path))
    check_length(Path(path), len(log.entries))
    _settle_steering(log, steering_scale, steering_centre)

    root, skipped, loaded = log.folder.resolve(), Counter[str](), {}
    for index, entry in enumerate(log.entries):
        try:
            loaded[index] = _load(log, root, entry, crop or log.format.crop)
        except _SkipError as cause:
            skipped[str(cause)] += 1
        progress((index + 1) / len(log.entries))
    if not loaded:
        causes = ", ".join(f"{count} {cause}" for cause, count in skipped.most_common()) or "it is empty"
        raise InputError(f"{path}: this {log.format.name} has no usable frame ({causes})")
    source = Counter(source for _, source, *_ in loaded.values()).most_common(1)[0][0]
    kept = [index for index in loaded if loaded[index][1] == source]
    skipped["image of another size"] = len(loaded) - len(kept)

    rate_hz, time, segment = _clock(log, kept, rate_hz)
    steering, speed, throttle = np.array([log.entries[index][1:4] for index in kept], float).T
    unknown, blank = (np.full(len(kept), text, object) for text in ("unknown", ""))
    frames, header = (
        np.array([loaded[index][2] for index in kept]),
        Header(rate_hz, source, name=root.name, imported=replace(options, format=log.format.name)),
    )
    details = np.array([loaded[index][3] for index in kept], object) if source.has_detail else None
    recording = Recording(
        frames, steering, speed, throttle, time, unknown, blank, segment, blank.copy(), header, details
    )
    return Imported(recording, log.format.name, dict(+skipped), log.notes, [loaded[index][0] for index in kept])
