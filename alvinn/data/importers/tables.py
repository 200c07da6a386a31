"""Logs with a row for each frame: the Udacity simulator's, plain CSV, and dashcam `data.txt`."""

import csv
import io
import math
import re
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from alvinn.data.importers.log import (
    AUTOPILOT,
    BROKEN,
    DASHCAM,
    DELETED,
    NO_STEERING,
    PLAIN,
    UDACITY,
    Entry,
    Log,
    number,
    read_text,
)
from sim.errors import InputError

MPH = 0.44704
_IMAGE = re.compile(r"\.(jpe?g|png|bmp|webp)\s*$", re.IGNORECASE)
_STAMP = re.compile(r"(\d{4})[-_](\d\d)[-_](\d\d)[ _](\d\d)[:_](\d\d)[:_](\d\d)[:_](\d{1,3})(?!\d)")
_WHOLE_NUMBER = re.compile(r"\s*-?\d+([eE][-+]?\d+)?\s*")
_UDACITY_COLUMNS = {"image": 0, "steering": 3, "throttle": 4, "speed": 6}
# Header names, without case, spaces or punctuation. The earlier name wins.
_NAMES = {
    "image": "center centre image img imagepath imagefile imagename filename file path camimagearray picture frame",
    "steering": "steering steeringangle steer userangle angle",
    "speed": "speed",
    "throttle": "throttle userthrottle",
    "time": "time timestamp seconds times timestampms timems milliseconds",
    "session": "segment session",
    "mode": "usermode",
    "erased": "erased deleted",
}
Rows = list[tuple[int, list[str]]]  # line number and cells


def _stamp(text: str) -> float:
    """A time as the simulator and the dashcam write it. The milliseconds may be unpadded: `:11` is 11 ms."""
    if not (found := _STAMP.findall(text)):
        return math.nan
    year, month, day, hour, minute, second, milliseconds = map(int, found[-1])
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp() + milliseconds / 1000
    except ValueError:
        return math.nan


def _seconds(text: str, in_milliseconds: bool) -> float:
    if not math.isnan(value := number(text)):
        return value / 1000 if in_milliseconds or value > 1e11 else value  # as seconds, that is past the year 5000
    try:
        return datetime.fromisoformat(text.strip()).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def _cells(line: str, separator: str) -> list[str]:
    """Lines are split one by one, so that a stray quote cannot swallow those after it."""
    try:
        return next(csv.reader([re.sub(rf'\{separator} +"', separator + '"', line)], delimiter=separator))
    except csv.Error:
        return [line]


def _names_image(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and any(map(_IMAGE.search, cells))


def _rows(path: Path) -> Rows:
    lines = [(n, line.rstrip("\n")) for n, line in enumerate(io.StringIO(read_text(path)), 1) if line.strip()]
    # The comma comes last: in a file with another separator it is a decimal comma.
    separator = max(";\t|,", key=lambda each: sum(_names_image(_cells(line, each)) for _, line in lines[:200]))
    rows = [(n, cells) for n, line in lines if any(map(str.strip, cells := _cells(line, separator)))]
    if not any(_names_image(cells) for _, cells in rows):
        raise InputError(f"{path}: no row names an image file and its steering; it must be CSV, saved as UTF-8")
    return rows


def _plain_name(cell: str) -> str:
    return re.sub(r"\(.*?\)|[^a-z]", "", cell.lower())


def _columns(path: Path, header: Sequence[str], first_row: Sequence[str]) -> dict[str, int]:
    names, columns = list(map(_plain_name, header)), {}
    for role, known in _NAMES.items():
        found = [names.index(name) for name in known.split() if name in names]
        if role == "image":  # a column called "frame" may hold only numbers
            holding = [index for index, cell in enumerate(first_row[: len(names)]) if _IMAGE.search(cell)]
            found = [index for index in found if index in holding] or holding[:1] * (len(holding) == 1)
        if found:
            if names[found[0]] and names.count(names[found[0]]) > 1:
                raise InputError(f"{path} has two columns called '{header[found[0]].strip()}'; remove one")
            columns[role] = found[0]
    return columns


def _udacity_cells(cells: list[str]) -> list[str]:
    """The seven fields of a row, although folder names may hold commas and numbers decimal commas."""
    images = [index for index, cell in enumerate(cells) if _IMAGE.search(cell)]
    if len(images) == 3:
        cells = [*(cells[index] for index in images), *cells[images[-1] + 1 :]]
    numbers = cells[3:]
    if len(numbers) > 4 and sum(cell.startswith(" ") for cell in numbers) == 4:  # fields begin with a space
        numbers = ",".join(numbers).split(", ")
    return cells[:3] + numbers


def _refuse_if_common(path: Path, lines: Sequence[tuple[int, str]], rows: int, cause: str) -> None:
    """A rare fault is a broken line. A common one is a way of writing, and skipping it would bias the rest."""
    if len(lines) > max(1, rows / 20):
        raise InputError(f"{path}, line {lines[0][0]} ('{lines[0][1][-60:]}') and {len(lines) - 1} more: {cause}")


def read_table(path: Path) -> Log:
    rows = _rows(path)
    start = next(index for index, (_, cells) in enumerate(rows) if _names_image(cells))
    header: list[str] = []
    columns: dict[str, int] = {}
    for _, cells in reversed(rows[:start]):  # there may be a title above the header, and units below it
        if {"image", "steering"} <= (found := _columns(path, cells, rows[start][1])).keys():
            header, columns = cells, found
            start = next(index for index, row in enumerate(rows) if row[1] is cells) + 1
            break
    simulator = len(_udacity_cells(rows[min(start, len(rows) - 1)][1])) >= 7 and not header
    simulator = simulator and (
        path.name == "driving_log.csv" or sum(bool(_IMAGE.search(c)) for c in rows[start][1]) == 3
    )
    simulator |= {"left", "right"} <= set(map(_plain_name, header))
    if not header and not simulator:
        raise InputError(f"{path} needs a header row with an image column and one called steering (or angle)")
    columns, width = columns or _UDACITY_COLUMNS, len(header) or 7
    in_milliseconds = "time" in columns and bool(re.search(r"(ms|milliseconds)\W*$", header[columns["time"]].lower()))
    usual_order = simulator and width == 7 and columns.get("image") == 0 and columns["steering"] == 3

    entries, split_numbers, odd_numbers = [], [], []
    for line, cells in rows[start:]:
        if cells == header:  # a second log was appended, header and all
            continue
        cells = _udacity_cells(cells) if usual_order else cells
        while len(cells) > width and not cells[-1].strip():
            cells = cells[:-1]
        if len(cells) > width and sum(bool(_WHOLE_NUMBER.fullmatch(cell)) for cell in cells) > 1:
            split_numbers.append((line, ",".join(cells)))
        short = len(cells) < (width if simulator else max(columns["image"], columns["steering"]) + 1)
        row = {role: cells[index].strip() for role, index in columns.items() if index < len(cells)}
        if short or len(cells) > width or not _IMAGE.search(row["image"]):
            entries.append(Entry(skip=BROKEN))
            continue
        entries.append(_entry(row, simulator, in_milliseconds))
        if math.isnan(entries[-1].steering) and re.search(r"\d", row["steering"]):
            odd_numbers.append((line, row["steering"]))
    cause = (
        "more fields than columns, as when decimal commas are also the separator; save it with decimal points or "
        "with semicolons"
    )
    _refuse_if_common(path, split_numbers, len(entries), cause)
    _refuse_if_common(path, odd_numbers, len(entries), "the steering is not a plain number; write it like -0.25")
    return Log(UDACITY, path.parent, entries) if simulator else _home_made(Log(PLAIN, path.parent, entries))


def _home_made(log: Log) -> Log:
    """A logger of one's own may write the newest row first, count milliseconds, or have no speed sensor."""
    steps = [b.time - a.time for a, b in pairwise(log.entries) if math.isfinite(b.time - a.time)]
    step = statistics.median(steps or [0])
    if step < 0:
        log.entries.reverse()
        log.notes.append("Its time runs backward, so it was read from the last row.")
    if 8 <= abs(step) <= 1000:
        log.entries = [entry._replace(time=entry.time / 1000) for entry in log.entries]
        log.notes.append(f"Its time goes in steps of {abs(step):g}, so it was taken to be in milliseconds.")
    if {entry.speed for entry in log.entries if not math.isnan(entry.speed)} == {0}:
        log.entries = [entry._replace(speed=math.nan) for entry in log.entries]
        log.notes.append("Its speed is always 0, so it was taken to be unknown.")
    return log


def _entry(row: dict[str, str], simulator: bool, in_milliseconds: bool) -> Entry:
    steering = number(row["steering"])
    reasons = {
        DELETED: row.get("erased", "").lower() not in ("", "0", "false", "no"),
        AUTOPILOT: row.get("mode", "") not in ("", "user"),
        NO_STEERING: math.isnan(steering),
    }
    return Entry(
        image=row["image"],
        steering=steering,
        speed=number(row.get("speed")) * (MPH if simulator else 1),
        throttle=number(row.get("throttle")),
        time=_seconds(row["time"], in_milliseconds) if "time" in row else _stamp(row["image"]),
        session=row.get("session"),
        skip=next((reason for reason, holds in reasons.items() if holds), ""),
    )


def read_dashcam(path: Path) -> Log:
    """`name angle`, perhaps followed by a comma and the time."""
    entries = []
    for line in filter(str.strip, read_text(path).splitlines()):
        found = re.fullmatch(r"\s*(\S+)\s+(\S+?)(?:,\s*(\d{4}-.*))?\s*", line[:1000])
        if found and _IMAGE.search(found[1]) and not math.isnan(angle := number(found[2])):
            entries.append(Entry(found[1], angle, time=_stamp(found[3] or "")))
        else:
            entries.append(Entry(skip=BROKEN))
    return Log(DASHCAM, path.parent, entries)
