"""Pairs each row of a log with a picture: by name or frame number if possible, else in order, else by time."""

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
    """The row, the picture and the time of each frame."""

    rows: Array
    shots: list[Shot]
    times: Array
    sure: bool  # the log itself says which picture goes with each row


def _video_of(container: Container, table: Table) -> Path | None:
    """Find the log's video, if it has one.

    A video that the rows or the user named comes first. Otherwise the video is the only one beside the log, or the one
    whose name has the same stem or the same numbers as the log's.
    """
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
    """For each picture, the index of the newest row at the time when the picture was taken.

    `times` are the rows' times and `shown` are the pictures' times, in seconds. The index is −1 for a picture from
    before the log began or after it ended. `what` names the video or folder in error messages.
    """
    known = np.flatnonzero(np.isfinite(times))
    if len(known) > 1 and VIDEO.search(what) and not np.isfinite(shown).all():
        raise InputError(
            f"{what} does not state its frame rate, so the rows of {log} cannot be paired with it; use `import` with "
            f"--rate. If both last equally long, the rate is {(len(shown) - 1) / (np.ptp(times[known]) or np.nan):.3g}"
        )
    if len(known) < 2 or not np.isfinite(shown).all():
        raise InputError(
            f"{log} has {len(times)} rows for the {len(shown)} pictures of {what}, and nothing to pair them by; "
            "use `import` with --columns image=NAME for a column of frame numbers or names, or time=NAME"
        )
    logged = np.maximum.accumulate(times[known])
    length = float(np.ptp(shown))
    slack = max(0.02 * length, clock.GAP_S)
    if not (logged[0] < shown[-1] and shown[0] < logged[-1] and np.ptp(logged) < 2 * length + slack):
        # The log and the pictures use different clocks. If they last equally long, assume that they start together.
        if abs(np.ptp(logged) - length) > slack:
            raise InputError(
                f"{log} lasts {np.ptp(logged):.1f} s but {what} {length:.1f} s, so its rows cannot be paired with the "
                "pictures; add a column of frame numbers"
            )
        logged = logged - logged[0] + shown[0]
    newest = np.searchsorted(logged, shown + np.median(np.diff(logged)).clip(0, 0.1) / 2) - 1
    return np.where((newest < 0) | (shown > logged[-1] + clock.GAP_S), -1, known[newest])


def _pictures_beside(container: Container, table: Table, rate_hz: float | None) -> tuple[list[Shot], Array, str]:
    """Find the pictures for a log that names none, in a video or a folder beside the log.

    Returns the pictures in order, their times, and the path of the video or folder.
    """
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
            f"{log}: no row names an image file, and no video or single folder of images is beside the log; "
            "a log must be CSV or JSON, saved as UTF-8"
        )
    times, trimmed = clock.untrimmed(np.array([time_in_name(file.name) for file in files]))
    order = np.argsort(times) if trimmed else np.arange(len(files))
    return [Shot(str(files[index])) for index in order], clock.in_seconds(times[order])[0], str(files[0].parent)


def _with_lost_frames(pictures: list[Shot], shown: Array, counted: float) -> tuple[list[Shot], Array]:
    """Insert a missing picture for each frame that a video dropped.

    Gaps in the video's clock are treated as dropped frames only if that explains `counted`, the log's number of frames.
    """
    if len(pictures) < 3 or not pictures[0].video or not np.isfinite(shown).all():
        return pictures, shown
    places = np.concatenate([[0], np.cumsum(np.rint(np.diff(shown) / np.median(np.diff(shown))).clip(1))])
    if not abs(counted - (places[-1] + 1)) <= 1 < abs(counted - len(pictures)):
        return pictures, shown
    at = dict(zip(places.tolist(), pictures, strict=True))
    every = range(int(places[-1]) + 1)
    return [at.get(place, Shot(fault=MISSING)) for place in every], np.interp(every, places, shown)


def _frame_numbers(frames: Array, count: int, only_counts: bool) -> Array | None:
    """Convert a column to frame numbers from 0, for a video of `count` frames. Returns None if it holds something else.

    A log may count from 0, from 1, or from wherever the camera's own counter stood. With `only_counts` the column may
    just number the rows, so it is accepted only if it ends close to the video's last frame.
    """
    if not np.isfinite(frames).any() or (np.nan_to_num(frames) % 1).any():
        return None
    first = np.nanmin(frames)
    if first <= 1 or np.nanmax(frames) - first + 1 == count:
        frames = frames - first
    return None if only_counts and not 0.95 * count - 3 < np.nanmax(frames) <= count else frames


def _shortfall(video: str, shown: Array, times: Array, frames: Array | None) -> list[str]:
    """Return a warning if the video is shorter than its log.

    A video that has lost its start, or whole frames from its middle, shows no other sign of damage.
    """
    if frames is not None:
        lost = np.nanmax(frames) + 1 - len(shown)
        short = lost > 3
        amount = f"{lost:.0f} frames"
    else:
        lost = np.ptp(times[np.isfinite(times)]) - np.ptp(shown) if np.isfinite(times).any() else 0
        short = lost > clock.GAP_S
        amount = f"{lost:.1f} s"
    if not short:
        return []
    return [f"{video} is {amount} shorter than its log. Unless only its end is missing, the steering is out of step."]


def pair(
    container: Container, table: Table, ids: list[str], times: Array, only_counts: bool, rate_hz: float | None
) -> Pairing:
    """Pair the table's rows with pictures. `ids` holds each row's cell in the image column, and `times` its time.

    `only_counts` means that the column's name does not mention frames or pictures, so the ids may just number the rows.
    """
    rows = np.arange(len(ids))
    named = table.path.is_dir() or any(map(IMAGE.search, ids))
    if named or (any(ids) and not _video_of(container, table)):
        shots = locate(container, table.path, ids)
        if named or 2 * sum(shot.fault != MISSING for shot in shots) > len(shots):
            return Pairing(rows, shots, times, named or not only_counts)
    pictures, shown, what = _pictures_beside(container, table, rate_hz)
    intact = np.array([bool(row) for row in table.rows])
    numbered = numbers(ids)[np.isfinite(numbers(ids))]
    pictures, shown = _with_lost_frames(pictures, shown, np.ptp(numbered) + 1 if numbered.size else intact.sum())
    frames = _frame_numbers(numbers(ids), len(pictures), only_counts) if pictures and pictures[0].video else None
    if pictures and pictures[0].video:
        table.notes += _shortfall(what, shown, times, frames)
    if sure := frames is not None:
        rows = rows[np.diff(frames, prepend=np.nan) != 0]  # a log may have several rows for one frame
    elif len(rows) == len(pictures) or abs(intact.sum() - len(pictures)) <= 1:
        frames = rows if len(rows) == len(pictures) else np.where(intact, np.cumsum(intact) - 1, -1)
        table.notes.append(f"The log's rows were paired with the pictures of {what} in order.")
    else:
        rows = _by_time(table.path, times, shown, what)
        table.notes.append(f"The log's rows were paired with the pictures of {what} by their times.")
        shots = [shot for shot, row in zip(pictures, rows, strict=True) if row >= 0]
        return Pairing(rows[rows >= 0], shots, shown[rows >= 0], sure=False)
    wanted = np.asarray(frames)[rows]
    inside = (wanted >= 0) & (wanted < len(pictures))
    chosen = np.where(inside, wanted, 0).astype(int)
    shots = [pictures[frame] if there else Shot(fault=MISSING) for frame, there in zip(chosen, inside, strict=True)]
    timed = np.isfinite(times).any() or not pictures
    return Pairing(rows, shots, times[rows] if timed else np.where(inside, shown[chosen], np.nan), sure)
