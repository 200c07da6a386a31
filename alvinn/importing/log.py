"""From one table to a log: for each frame of one camera, its picture, its numbers, and any cause to leave it out."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from alvinn.importing import clock
from alvinn.importing.cells import flag, numbers, time_in, time_in_name
from alvinn.importing.columns import CENTRE, NoLogError, Roles, map_columns
from alvinn.importing.containers import IMAGE, VIDEO, Container
from alvinn.importing.layouts import Layout
from alvinn.importing.pictures import MISSING, Shot, locate
from alvinn.importing.tables import Table, plain_name
from alvinn.importing.units import from_neutral, neutral_of, without_dropouts
from sim.arrays import Array
from sim.errors import InputError

BROKEN, NO_STEERING, DELETED = "broken line", "no steering value", "deleted"
AUTOPILOT, OTHER_CAMERA = "steered by an autopilot", "another camera"
_PERSON = re.compile(r"user|human|man(ual|uell)?|person|tele\w*|joy\w*|rc|remote|keyboard|expert|novice|unknown")
_MACHINE = re.compile(r"local.*|auto.*|.*pilot|net.*|neural.*|ai|c?nn|model|policy|agent|self.*|robot|computer")
_MAX_CAMERAS = 8


@dataclass
class Log:
    path: Path
    layout: Layout
    shots: list[Shot]
    steering: Array  # in the log's own units
    speed: Array
    throttle: Array
    time: Array  # seconds, from any start
    step_s: float  # the usual one; NaN with no clock
    ends: Array  # whether a new segment starts with each row
    other_cameras: int  # rows
    notes: list[str]


def _cameras(table: Table, roles: Roles) -> list[str] | None:
    """Each row's camera, if several take turns, or have as many rows each and one is in the middle."""
    names = table.column(roles["camera"]) if "camera" in roles else None
    paths = table.column(roles["image"]) if "image" in roles else []
    for labels in filter(None, [names, [" ".join(re.findall(r"[a-z]+(?:\d(?!\d))?", path.lower())) for path in paths]]):
        counts = Counter(filter(None, labels)).most_common()
        if 1 < len(counts) <= _MAX_CAMERAS and counts[1][1] > max(0.8 * counts[0][1], 2):
            changes = np.mean([a != b for a, b in pairwise(labels)])
            blocks = changes * len(labels) < len(counts) and any(re.search("left|right|rear", n) for n, _ in counts)
            if changes > 0.7 or blocks:
                return labels
    return None


def _one_camera(table: Table, roles: Roles, told: str | None) -> Table:
    if told == "" or not (labels := _cameras(table, roles)):
        return table
    cameras = list(dict.fromkeys(filter(None, labels)))
    chosen = [each for each in cameras if each == told] or [
        each for each in cameras if (told.lower() in each.lower() if told else re.search(CENTRE, each.lower()))
    ]
    if len(chosen) > 1 and not told:  # front_left, front_centre and front_right
        chosen = [each for each in chosen if not re.search("left|right", each.lower())]
    if len(chosen) != 1:
        raise InputError(
            f"{table.path} has rows of several cameras ({', '.join(cameras)}); use `import` with --columns camera=NAME "
            "for the one that looks ahead"
        )
    return replace(table, rows=[row for row, label in zip(table.rows, labels, strict=True) if label in ("", *chosen)])


def _by_autopilot(table: Table, roles: Roles) -> Array:
    """In a column of modes that has a word for the person, any other is not the person. Drivers may have names."""
    engaged = np.array(list(map(flag, table.column(roles.get("autopilot", len(table.names))))), bool)
    if "mode" not in roles:
        return engaged
    modes, name = list(map(plain_name, table.column(roles["mode"]))), plain_name(table.names[roles["mode"]])
    words = set(modes) - {"", "none", "nan", "null"}
    people, machines = ({word for word in words if kind.fullmatch(word)} for kind in (_PERSON, _MACHINE))
    if name == "usermode" or (people and name != "driver"):
        machines = words - people
    elif name.endswith("mode") and len(words) > 1 and not machines:
        table.notes.append(f"It is not known what its modes mean ({', '.join(sorted(words)[:5])}), so all were kept.")
    return np.asarray(engaged | np.isin(modes, list(machines)))


def _video_of(container: Container, log: Path) -> Path | None:
    """The only one, or else the one with the log's own name or numbers."""
    if container.named and VIDEO.search(container.named.name):
        return container.named
    videos = container.files(log.parent, VIDEO)
    videos = videos or [
        video for folder in container.listing(log.parent)[0] for video in container.files(folder, VIDEO)
    ]
    same = [video for video in videos if video.stem == log.stem]
    same = same or [video for video in videos if re.findall(r"\d+", video.stem) == re.findall(r"\d+", log.stem)]
    if len(videos := same or videos) > 1:
        raise InputError(f"{log} could go with {videos[0]} or {videos[1]}; name the video")
    return videos[0] if videos else None


def _by_time(log: Path, times: Array, shown: Array, what: str) -> Array:
    """For each picture, the row that was newest when it was taken; −1 where the log had not begun, or had ended."""
    known = np.flatnonzero(np.isfinite(times))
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


def _reel(container: Container, log: Path) -> tuple[list[Shot], Array, str]:
    """The pictures beside a log that names none, in order, with their times: a video's, or a folder's."""
    if path := _video_of(container, log):
        from alvinn.importing.video import Video

        video = Video(path)
        return [Shot(str(path), frame, video) for frame in range(len(video.times))], video.times, str(path)
    folders = [
        files for each in (log.parent, *container.listing(log.parent)[0]) if (files := container.files(each, IMAGE))
    ]
    if not (files := max(folders, key=len, default=[])) or sum(2 * len(each) > len(files) for each in folders) > 1:
        raise NoLogError(
            f"{log}: no row names an image file, and no video or one folder of images lies beside it; "
            "it must be CSV or JSON, saved as UTF-8"
        )
    times, _ = clock.in_seconds(np.array([time_in_name(file.name) for file in files]))
    return [Shot(str(file)) for file in files], times, str(files[0].parent)


def _pair(container: Container, table: Table, ids: list[str], times: Array) -> tuple[Array, list[Shot], Array]:
    """Each frame's row, picture and time: by its name or number, else in order if they are as many, else by time."""
    rows, named = np.arange(len(ids)), any(map(IMAGE.search, ids))
    if table.path.is_dir() or named or (any(ids) and not _video_of(container, table.path)):
        shots = locate(container, table.path, ids)
        if table.path.is_dir() or named or 2 * sum(shot.fault != MISSING for shot in shots) > len(shots):
            return rows, shots, times
    reel, shown, what = _reel(container, table.path)
    frames = numbers(ids)
    if reel and reel[0].video and np.isfinite(frames).any() and not (np.nan_to_num(frames) % 1).any():
        # Frames count from 0 or 1, or from wherever the camera's own counter stood.
        first = np.nanmin(frames)
        frames = frames - first * (first <= 1 or np.nanmax(frames) - first + 1 == len(reel))
        rows = rows[np.diff(frames, prepend=np.nan) != 0]  # a log may be quicker than its camera
    elif abs(len(sound := rows[[bool(row) for row in table.rows]]) - len(reel)) <= 1 or len(rows) == len(reel):
        frames = np.where(np.isin(rows, sound), np.cumsum(np.isin(rows, sound)) - 1, -1)
        frames = rows if len(rows) == len(reel) else frames
        table.notes.append(f"Its rows were paired with the pictures of {what} in order.")
    else:
        rows = _by_time(table.path, times, shown, what)
        table.notes.append(f"Its rows were paired with the pictures of {what} by their times.")
        return rows[rows >= 0], [shot for shot, row in zip(reel, rows, strict=True) if row >= 0], shown[rows >= 0]
    inside = (frames[rows] >= 0) & (frames[rows] < len(reel))
    chosen = np.where(inside, frames[rows], 0).astype(int)
    shots = [reel[frame] if there else Shot(fault=MISSING) for frame, there in zip(chosen, inside, strict=True)]
    return rows, shots, times[rows] if np.isfinite(times).any() or not reel else np.where(inside, shown[chosen], np.nan)


def _motion(table: Table, speed: Array, throttle: Array) -> tuple[Array, Array]:
    if neutral_of(speed) >= 1000 and np.isnan(throttle).all():  # what it calls speed is the motor's pulse
        speed, throttle = throttle, speed
    if neutral := neutral_of(throttle):
        throttle = from_neutral(throttle, neutral)
        table.notes.append(f"Its throttle was taken to stand still at {neutral:g}.")
    if np.isfinite(speed).any() and not np.nan_to_num(speed).any():
        speed = speed * np.nan
        table.notes.append("Its speed is always 0, so it was taken to be unknown.")
    return speed * table.layout.speed_m_s, throttle


def read_log(container: Container, whole: Table, told: dict[str, str]) -> Log:
    roles = map_columns(whole, told)
    table = _one_camera(whole, roles, told.get("camera"))

    def column(role: str) -> list[str]:
        return table.column(roles.get(role, len(table.names))) if role in roles else [""] * len(table.rows)

    dated = "time" in roles or told.get("time") == ""
    times = np.array(list(map(time_in, column("time")) if dated else map(time_in_name, column("image"))), float)
    if (np.diff(order := clock.in_order(times)) != 1).any():
        table = replace(table, rows=[table.rows[row] for row in order])
        table.notes.append("Its rows are not in the order of their times, so they were sorted.")
    times, unit = clock.in_seconds(times[order])
    if unit != 1 and not table.layout.sign:
        table.notes.append(f"Its clock was taken to count in units of {unit:g} s.")
    rows, shots, times = _pair(container, table, column("image"), times)
    step_s = clock.usual_step(times)

    steering = without_dropouts(numbers(column("steering")))
    needed = max(roles["steering"], roles.get("image", 0))
    named = "image" in roles and any(map(IMAGE.search, column("image")))
    causes = {
        DELETED: list(map(flag, column("deleted"))),
        BROKEN: [len(row) <= needed or (named and not IMAGE.search(row[roles["image"]])) for row in table.rows],
        AUTOPILOT: _by_autopilot(table, roles),
        NO_STEERING: np.isnan(steering),
    }
    faults = np.select([np.array(holds, bool) for holds in causes.values()], list(causes), "")[rows].tolist()
    shots = [Shot(fault=fault) if fault else shot for shot, fault in zip(shots, faults, strict=True)]
    segment = np.array(column("segment"), object)[rows]
    ends = np.concatenate([[True], (segment[1:] != segment[:-1]) | clock.gaps(times, step_s)])[: len(rows)]
    speed, throttle = _motion(table, numbers(column("speed"))[rows], numbers(column("throttle"))[rows])
    others = len(whole.rows) - len(table.rows)
    return Log(
        table.path, table.layout, shots, steering[rows], speed, throttle, times, step_s, ends, others, table.notes
    )
