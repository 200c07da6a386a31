"""Turns a table into a `Log`, which has each frame's picture, its numbers, and any reason to leave it out."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from alvinn.data.source import ImportOptions
from alvinn.importing import clock
from alvinn.importing.cells import flag, numbers, time_in, time_in_name
from alvinn.importing.columns import Roles, map_columns, parse_columns
from alvinn.importing.containers import IMAGE, Container
from alvinn.importing.layouts import CENTRE, Layout
from alvinn.importing.pairing import pair
from alvinn.importing.pictures import Shot
from alvinn.importing.tables import Table, plain_name
from alvinn.importing.units import from_neutral, neutral_of, without_dropouts
from sim.arrays import Array
from sim.errors import InputError

# These are the reasons for leaving a row out, as the user sees them.
BROKEN = "broken line"
NO_STEERING = "no steering value"
DELETED = "deleted"
NOT_VALID = "marked as not to be used"
AUTOPILOT = "steered by an autopilot"
OTHER_CAMERA = "another camera"

_PERSON = re.compile(r"user|human|m(an(ual|uell)?)?|person|tele\w*|joy\w*|rc|remote|keyboard|expert|novice|unknown")
_MACHINE = re.compile(r"local.*|auto.*|.*pilot|net.*|neural.*|ai|c?nn|model|policy|agent|self.*|robot|computer")
_MAX_CAMERAS = 8


@dataclass
class Log:
    """One camera's frames from one log. `shots` and the arrays have an entry for each frame."""

    path: Path
    layout: Layout
    shots: list[Shot]
    steering: Array  # in the log's own units
    speed: Array
    throttle: Array
    time: Array  # seconds, from any start
    step_s: float  # the usual time between frames; NaN if the log has no clock
    ends: Array  # whether a new segment starts with each row
    other_cameras: int  # how many rows belonged to other cameras
    sure: bool  # the log itself says which picture goes with each row
    notes: list[str]
    guessed: str  # for a table with no header, the columns that were chosen, written as for --columns


def _cameras(table: Table, roles: Roles) -> list[str] | None:
    """Return each row's camera, or None if the rows seem to come from a single camera.

    Several cameras must have about as many rows each. They must either take turns, or come in one block each with a
    camera named left, right or rear among them.
    """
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
    """Keep only the rows of the camera that `told` names, or else of the camera that looks ahead."""
    if told == "" or not (labels := _cameras(table, roles)):
        return table
    cameras = list(dict.fromkeys(filter(None, labels)))
    chosen = [each for each in cameras if each == told] or [
        each for each in cameras if (told.lower() in each.lower() if told else re.search(CENTRE, each.lower()))
    ]
    if len(chosen) > 1 and not told:  # for example, front_left, front_centre and front_right all match
        chosen = [each for each in chosen if not re.search("left|right", each.lower())]
    if len(chosen) != 1:
        raise InputError(
            f"{table.path} has rows of several cameras ({', '.join(cameras)}); use `import` with --columns camera=NAME "
            "for the one that looks ahead"
        )
    return replace(table, rows=[row for row, label in zip(table.rows, labels, strict=True) if label in ("", *chosen)])


def _by_autopilot(table: Table, roles: Roles) -> Array:
    """Whether an autopilot steered in each row.

    If the mode column has a word for a person, such as "user", every other word means an autopilot. A column called
    "driver" is the exception, because its other words may be people's names.
    """
    engaged = np.array(list(map(flag, table.column(roles.get("autopilot", len(table.names))))), bool)
    if "mode" not in roles:
        return engaged
    modes = list(map(plain_name, table.column(roles["mode"])))
    name = plain_name(table.names[roles["mode"]])
    words = set(modes) - {"", "none", "nan", "null"}
    people, machines = ({word for word in words if kind.fullmatch(word)} for kind in (_PERSON, _MACHINE))
    if name == "usermode" or (people and name != "driver"):
        machines = words - people
    elif name.endswith("mode") and len(words) > 1 and not machines:
        listed = ", ".join(sorted(words)[:5])
        table.notes.append(f"The log's driving modes ({listed}) are not recognised, so all of them were kept.")
    return engaged | np.isin(modes, list(machines))


def _motion(table: Table, speed: Array, throttle: Array) -> tuple[Array, Array]:
    """Return the speed in m/s, and a throttle that is 0 at rest."""
    if neutral_of(speed) >= 1000 and np.isnan(throttle).all():  # the log's "speed" is really the motor's pulse
        speed, throttle = throttle, speed
    if neutral := neutral_of(throttle):
        throttle = from_neutral(throttle, neutral)
        table.notes.append(f"A throttle of {neutral:g} in the log was taken to mean standing still.")
    if np.isfinite(speed).any() and not np.nan_to_num(speed).any():
        speed = speed * np.nan
        table.notes.append("The log's speed is always 0, so it was taken to be unknown.")
    return speed * table.layout.speed_m_s, throttle


def read_log(container: Container, whole: Table, given: ImportOptions) -> Log:
    """Choose the table's columns and camera, sort its rows by time, pair them with pictures, and mark unusable rows."""
    told = parse_columns(whole.layout.roles) | parse_columns(given.columns)
    roles = map_columns(whole, told)
    table = _one_camera(whole, roles, told.get("camera"))

    def column(role: str) -> list[str]:
        return table.column(roles.get(role, len(table.names))) if role in roles else [""] * len(table.rows)

    dated = "time" in roles or told.get("time") == ""
    times = np.array(list(map(time_in, column("time")) if dated else map(time_in_name, column("image"))), float)
    times, trimmed = clock.untrimmed(times)
    by_name = trimmed and table.path.is_dir()  # trimmed names do not sort in the order of their times
    if (np.diff(order := np.argsort(times) if by_name else clock.in_order(times)) != 1).any():
        table = replace(table, rows=[table.rows[row] for row in order])
        table.notes.append("The log's rows are not in the order of their times, so they were sorted.")
    times, unit = clock.in_seconds(times[order])
    if unit != 1 and not table.layout.sign:
        table.notes.append(f"The log's clock was taken to count in units of {unit:g} s.")
    name = plain_name(table.names[roles["image"]]) if "image" in roles else ""
    only_counts = "image" not in told and not re.search("frame|im(a)?g|pic|photo|file", name)
    rows, shots, times, sure = pair(container, table, column("image"), times, only_counts, given.rate_hz)
    step_s = clock.usual_step(times)

    steering = without_dropouts(numbers(column("steering")))
    needed = max(roles["steering"], roles.get("image", 0))
    named = "image" in roles and any(map(IMAGE.search, column("image")))
    causes = {
        DELETED: list(map(flag, column("deleted"))),
        NOT_VALID: [cell != "" and not flag(cell) for cell in column("valid")],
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
    guessed = ",".join(f"{role}={index + 1}" for role, index in sorted(roles.items()))
    return Log(
        table.path,
        table.layout,
        shots,
        steering[rows],
        speed,
        throttle,
        times,
        step_s,
        ends,
        others,
        sure,
        table.notes,
        "" if any(table.names) else guessed,
    )
