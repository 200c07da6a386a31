"""Which picture goes with which row of a log: by its name or number, else in order, else by time."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alvinn.importing import clock
from alvinn.importing.cells import numbers, time_in_name
from alvinn.importing.columns import NoLogError
from alvinn.importing.containers import IMAGE, VIDEO, Container
from alvinn.importing.pictures import MISSING, Shot, locate
from alvinn.importing.tables import Table
from sim.arrays import Array
from sim.errors import InputError


class Pairing(NamedTuple):
    """For each frame."""

    rows: Array
    shots: list[Shot]
    times: Array
    sure: bool  # the log itself says which picture


def _video_of(container: Container, table: Table) -> Path | None:
    """The one that is named, or the only one, or else the one with the log's own name or numbers."""
    if container.named and VIDEO.search(container.named.name) and not table.video:
        return container.named
    log = table.path
    videos = container.files(log.parent, VIDEO)
    videos = videos or [
        video for folder in container.listing(log.parent)[0] for video in container.files(folder, VIDEO)
    ]
    if table.video and not (videos := [each for each in videos if each.name == re.split(r"[\\/]", table.video)[-1]]):
        raise InputError(f"{log} names the video {table.video[-80:]}, which is not beside it")
    same = [video for video in videos if video.stem == log.stem]
    same = same or [video for video in videos if re.findall(r"\d+", video.stem) == re.findall(r"\d+", log.stem)]
    if len(videos := same or videos) > 1:
        raise InputError(f"{log} could go with {videos[0]} or {videos[1]}; name the video")
    return videos[0] if videos else None


def _by_time(log: Path, times: Array, shown: Array, what: str) -> Array:
    """For each picture, the row that was newest when it was taken; −1 where the log had not begun, or had ended."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) > 1 and VIDEO.search(what) and not np.isfinite(shown).all():
        raise InputError(
            f"{what} does not state its frame rate, so the rows of {log} cannot be paired with it; use `import` with "
            f"--rate. If both cover the same time, it is {(len(shown) - 1) / (np.ptp(times[known]) or np.nan):.3g}"
        )
    if len(known) < 2 or not np.isfinite(shown).all():
        raise InputError(
            f"{log} has {len(times)} rows for the {len(shown)} pictures of {what}, and nothing to pair them by; "
            "use `import` with --columns image=NAME for a column of frame numbers or names, or time=NAME"
        )
    logged = np.maximum.accumulate(times[known])
    length, slack = float(np.ptp(shown)), max(0.02 * float(np.ptp(shown)), clock.GAP_S)
    if not (logged[0] < shown[-1] and shown[0] < logged[-1] and np.ptp(logged) < 2 * length + slack):
        if abs(np.ptp(logged) - length) > slack:  # on different clocks, they can only be taken to start together
            raise InputError(
                f"{log} lasts {np.ptp(logged):.1f} s but {what} {length:.1f} s, so its rows cannot be paired with the "
                "pictures; add a column of frame numbers"
            )
        logged = logged - logged[0] + shown[0]
    newest = np.searchsorted(logged, shown + np.median(np.diff(logged)).clip(0, 0.1) / 2) - 1
    return np.where((newest < 0) | (shown > logged[-1] + clock.GAP_S), -1, known[newest])


def _reel(container: Container, table: Table, rate_hz: float | None) -> tuple[list[Shot], Array, str]:
    """The pictures beside a log that names none, in order, with their times: a video's, or a folder's."""
    log = table.path
    if path := _video_of(container, table):
        from alvinn.importing.video import Video

        video = Video(path, rate_hz)
        return [Shot(str(path), frame, video) for frame in range(len(video.times))], video.times, str(path)
    folders = [
        files for each in (log.parent, *container.listing(log.parent)[0]) if (files := container.files(each, IMAGE))
    ]
    if not (files := max(folders, key=len, default=[])) or sum(2 * len(each) > len(files) for each in folders) > 1:
        raise NoLogError(
            f"{log}: no row names an image file, and no video or one folder of images lies beside it; "
            "it must be CSV or JSON, saved as UTF-8"
        )
    times, trimmed = clock.untrimmed(np.array([time_in_name(file.name) for file in files]))
    order = np.argsort(times) if trimmed else np.arange(len(files))
    return [Shot(str(files[index])) for index in order], clock.in_seconds(times[order])[0], str(files[0].parent)


def _with_lost_frames(reel: list[Shot], shown: Array, counted: float) -> tuple[list[Shot], Array]:
    """Gaps in a video's clock are frames that were lost, if the log `counted` them too."""
    if len(reel) < 3 or not reel[0].video or not np.isfinite(shown).all():
        return reel, shown
    places = np.concatenate([[0], np.cumsum(np.rint(np.diff(shown) / np.median(np.diff(shown))).clip(1))])
    if not abs(counted - (places[-1] + 1)) <= 1 < abs(counted - len(reel)):
        return reel, shown
    at, every = dict(zip(places.tolist(), reel, strict=True)), range(int(places[-1]) + 1)
    return [at.get(place, Shot(fault=MISSING)) for place in every], np.interp(every, places, shown)


def _frame_numbers(frames: Array, count: int, only_counts: bool) -> Array | None:
    """They count from 0 or 1, or from wherever the camera's own counter stood. A row's number must fit the video."""
    if not np.isfinite(frames).any() or (np.nan_to_num(frames) % 1).any():
        return None
    first = np.nanmin(frames)
    frames = frames - first * (first <= 1 or np.nanmax(frames) - first + 1 == count)
    return None if only_counts and not 0.95 * count - 3 < np.nanmax(frames) <= count else frames


def _shortfall(video: str, shown: Array, times: Array, frames: Array | None) -> list[str]:
    """A video that has lost its start, or whole frames from its middle, shows no damage. It is only too short."""
    if frames is not None:
        short, amount = (lost := np.nanmax(frames) + 1 - len(shown)) > 3, f"{lost:.0f} frames"
    else:
        lost = np.ptp(times[np.isfinite(times)]) - np.ptp(shown) if np.isfinite(times).any() else 0
        short, amount = lost > clock.GAP_S, f"{lost:.1f} s"
    said = f"{video} is {amount} shorter than its log. Unless its end is what is missing, the steering is misplaced."
    return [said] * bool(short)


def pair(
    container: Container, table: Table, ids: list[str], times: Array, only_counts: bool, rate_hz: float | None
) -> Pairing:
    """With `only_counts`, the ids' column is not called a frame's or a picture's, so it may just count the rows."""
    rows, named = np.arange(len(ids)), table.path.is_dir() or any(map(IMAGE.search, ids))
    if named or (any(ids) and not _video_of(container, table)):
        shots = locate(container, table.path, ids)
        if named or 2 * sum(shot.fault != MISSING for shot in shots) > len(shots):
            return Pairing(rows, shots, times, named or not only_counts)
    reel, shown, what = _reel(container, table, rate_hz)
    sound, numbered = np.array([bool(row) for row in table.rows]), numbers(ids)[np.isfinite(numbers(ids))]
    reel, shown = _with_lost_frames(reel, shown, np.ptp(numbered) + 1 if numbered.size else sound.sum())
    frames = _frame_numbers(numbers(ids), len(reel), only_counts) if reel and reel[0].video else None
    if reel and reel[0].video:
        table.notes += _shortfall(what, shown, times, frames)
    if sure := frames is not None:
        rows = rows[np.diff(frames, prepend=np.nan) != 0]  # a log may outpace its camera
    elif len(rows) == len(reel) or abs(sound.sum() - len(reel)) <= 1:
        frames = rows if len(rows) == len(reel) else np.where(sound, np.cumsum(sound) - 1, -1)
        table.notes.append(f"Its rows were paired with the pictures of {what} in order.")
    else:
        rows = _by_time(table.path, times, shown, what)
        table.notes.append(f"Its rows were paired with the pictures of {what} by their times.")
        shots = [shot for shot, row in zip(reel, rows, strict=True) if row >= 0]
        return Pairing(rows[rows >= 0], shots, shown[rows >= 0], sure=False)
    wanted = np.asarray(frames)[rows]
    inside = (wanted >= 0) & (wanted < len(reel))
    chosen = np.where(inside, wanted, 0).astype(int)
    shots = [reel[frame] if there else Shot(fault=MISSING) for frame, there in zip(chosen, inside, strict=True)]
    timed = np.isfinite(times).any() or not reel
    return Pairing(rows, shots, times[rows] if timed else np.where(inside, shown[chosen], np.nan), sure)
