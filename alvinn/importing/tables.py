"""Reads any log as a table of text. The log may be delimited lines, JSON records, or only the pictures' names."""

import csv
import json
import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from alvinn.data.store import MAX_FRAMES
from alvinn.importing.cells import STAMP, UUID, number, time_in
from alvinn.importing.containers import IMAGE, VIDEO
from alvinn.importing.layouts import CENTRE, CLASSES, KNOWN, NAMED, PLAIN, Layout
from sim.errors import InputError

MAX_LOG_BYTES = 200_000_000
MAX_COLUMNS = 1000
_SAMPLE = 200  # this many lines are enough to tell how a log is written
_FEWEST_SIDECARS = 10
_SEPARATORS = "\t;|, "  # in order of preference; beside a tab, semicolon or bar, a comma is a decimal comma
_DIRECTIONS = {"left": -1, "forward": 0, "forwards": 0, "straight": 0, "ahead": 0, "up": 0, "right": 1}
DECIMAL_COMMAS = (
    "more fields than columns, as when decimal commas are also the separator; save it with decimal points or with "
    "semicolons"
)


@dataclass
class Table:
    path: Path  # the log's file, or its folder
    layout: Layout
    names: list[str]  # blank where there is no header
    rows: list[list[str]]  # a broken line has no cells
    lines: Sequence[int] = ()  # each row's line number, if the log is a text file
    notes: list[str] = field(default_factory=list)
    video: str = ""  # the video that the rows name, if any

    def column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def sample(self, index: int) -> list[str]:
        """Up to about 200 of a column's cells, evenly spaced, without the blank ones."""
        return [row[index] for row in self.rows[:: len(self.rows) // _SAMPLE + 1 | 1] if "".join(row[index:][:1])]

    def refuse_if_common(self, faults: Sequence[tuple[int, str]], cause: str) -> None:
        """Raise an error if more than one row, and more than 5% of the rows, have a fault. `faults` holds (row, text).

        A rare fault is just a broken line. A common fault comes from the way the log is written, and skipping those
        rows would bias the rest.
        """
        if len(faults) > max(1, len(self.rows) / 20):
            row, text = faults[0]
            where = f"line {self.lines[row]}" if self.lines else f"record {row + 1}"
            raise InputError(f"{self.path}, {where} ('{text[-60:]}') and {len(faults) - 1} more: {cause}")


def plain_name(name: str) -> str:
    """Reduce a name to lower case, without punctuation or a unit in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def check_length(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{path} has more than {MAX_FRAMES:,} frames, the most a recording may hold; split it")


def read_text(path: Path) -> str:
    """Read a log as UTF-8, within the size limits.

    Bytes that are not UTF-8 are replaced. That may garble a folder's name, but only file names and numbers matter.
    """
    if path.stat().st_size > MAX_LOG_BYTES:
        raise InputError(f"{path} is larger than {MAX_LOG_BYTES // 10**6} MB, the limit for a log")
    text = path.read_text("utf-8-sig", errors="replace")
    check_length(path, sum(1 for _ in islice(re.finditer(r"\w.*", text), 2 * MAX_FRAMES)) - _SAMPLE)
    return text


def parse_json(text: str, kind: type) -> Any:
    """Parse JSON text. Returns None if the text is not valid JSON, or if its value is not of type `kind`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, kind) else None


def _layout_of(names: Iterable[str], rows: Sequence[list[str]] = ()) -> Layout:
    """Find the known layout that matches the column names or the rows. The default is `PLAIN`."""
    plain = list(map(plain_name, names))

    def fits(mark: str) -> bool:
        return any(re.fullmatch(mark.lstrip("!"), name) for name in plain) != mark.startswith("!")

    for layout in KNOWN:
        in_rows = layout.row and any(re.search(layout.row, " ".join(row)[:2000]) for row in rows[:_SAMPLE])
        if in_rows or (layout.header and all(map(fits, layout.header.split()))):
            return layout
    return PLAIN


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """Flatten one level of nesting, so that {"a": {"b": 1}} becomes {"a/b": 1}."""
    inner = {f"{key}/{name}": v for key, each in record.items() if isinstance(each, dict) for name, v in each.items()}
    return {key: value for key, value in record.items() if not isinstance(value, dict)} | inner if inner else record


def _records_in(whole: dict[str, Any]) -> list[Any] | None:
    """Extract the records from one JSON object.

    The object may be keyed by picture, or hold a list of records, or hold a list for each column.
    """
    if any(map(IMAGE.search, whole)):
        return [
            {"image": key} | (each if isinstance(each, dict) else {"steering": each}) for key, each in whole.items()
        ]
    lists = {key: each for key, each in whole.items() if isinstance(each, list) and each}
    columns = {key: each for key, each in lists.items() if len(each) == max(map(len, lists.values()))}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return next((each for each in columns.values() if isinstance(each[0], dict)), rows)


def of_records(path: Path, records: Sequence[object], layout: Layout | None = None) -> Table:
    """Make a table with a column for each key of the records. An empty or damaged record becomes a broken line."""
    flat = [_flat(record) if isinstance(record, dict) else {} for record in records]
    names = list(dict.fromkeys(name for record in flat for name in record))[:MAX_COLUMNS]
    rows = [["" if (cell := each.get(name)) is None else str(cell) for name in names] if each else [] for each in flat]
    return Table(path, layout or _layout_of(names), names, rows)


def _by_pattern(path: Path, lines: Sequence[str], file: str) -> Table | None:
    """Make a table from lines or picture names, if most of them match the `line` pattern of a known layout."""
    for layout in (each for each in KNOWN if each.line and each.file == file):
        found = [re.fullmatch(layout.line, line[:1000].strip()) for line in lines]
        angles = [abs(number(match["steering"])) for match in found if match]
        # Other tools write the same lines with steering from −1 to 1. The layout's full lock is wrong for those.
        if 2 * len(angles) > len(found) and not (layout.full_lock and len(angles) >= 30 and max(angles) <= 1):
            return of_records(path, [match and match.groupdict() for match in found], layout)
    return None


def _cells(line: str, separator: str) -> list[str]:
    """Split one line into cells. Each line is split alone, so that a stray quote cannot swallow the lines after it."""
    if separator == "," and ", " in line and not re.search(r"(?<!\d),(?! )|,(?![ \d])|\d\.\d", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)  # the separator is ", " here, so these are decimal commas
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]
    return [cell.strip() for cell in cells[:MAX_COLUMNS]]


def _separator(lines: Sequence[str]) -> str:
    """Choose the first separator that splits nearly as many lines as the best one does.

    A line counts for much more if splitting it gives a cell that names a picture.
    """
    sample = [re.sub(r"(?<=\.(?:png|jpg|ppm|pfm));(?=[^;,\t]*\.[a-z]{3}\b)", "_", line) for line in lines[:_SAMPLE]]

    def score(separator: str) -> int:
        split = [cells for line in sample if len(cells := _cells(line, separator)) > 1]
        return len(split) + _SAMPLE * sum(any(map(IMAGE.search, cells)) for cells in split)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    return next(separator for separator in _SEPARATORS if scores[separator] >= 0.6 * max(scores.values()))


def is_data(cell: str) -> bool:
    """Whether a cell holds a picture's name, a number or a time, as opposed to a heading."""
    return bool(IMAGE.search(cell)) or not math.isnan(time_in(cell))


def _filled(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is not blank."""
    return max((index for index, cell in enumerate(cells, 1) if cell), default=0)


def _header_at(rows: Sequence[list[str]], width: int) -> int | None:
    """Find the index of the header row, if there is one. A title may come above it, and units or a ruled line below."""
    first = next(
        (
            n
            for n, cells in enumerate(rows)
            if sum(map(is_data, cells)) >= min(width, 2) or any(map(IMAGE.search, cells))
        ),
        0,
    )
    above = [n for n in range(first) if _filled(rows[n]) >= min(width, 2) and not any(map(is_data, rows[n]))]
    steers = [n for n in above if re.search("steer|angle", " ".join(rows[n]).lower())]
    return steers[-1] if steers else max(above, key=lambda n: len(plain_name("".join(rows[n]))), default=None)


def _without_split_paths(cells: list[str]) -> list[str]:
    """Drop the extra cells that appear when a row's three image paths have commas in their folders' names.

    Udacity's simulator does not quote its paths.
    """
    images = [index for index, cell in enumerate(cells) if IMAGE.search(cell)]
    return [*(cells[index] for index in images), *cells[images[-1] + 1 :]] if len(images) == 3 else cells


def _split_joined_pictures(table: Table) -> None:
    """Give each picture its own column, where AirSim has joined several pictures' names with semicolons.

    The centre camera's picture stays in the original column, and the others are added at the end.
    """
    for index, name in enumerate(list(table.names)):
        cells = [cell.split(";") for cell in table.sample(index)[:1]]
        if cells and (count := len(cells[0])) > 1 and any(map(IMAGE.search, cells[0])):
            ranks = [
                (not IMAGE.search(each), not re.search(CENTRE.replace("|front", ""), each.lower())) for each in cells[0]
            ]
            order = sorted(range(count), key=ranks.__getitem__)
            width = len(table.names)
            for row in (row for row in table.rows if len(row) > index):
                parts = [*row[index].split(";"), *[""] * count]
                row += [""] * (width - len(row))
                row[index], *row[width:] = (parts[place].strip() for place in order)
            table.names += [f"{name} {number}" if name else "" for number in range(2, count + 1)]
            table.notes.append(
                f"Each row names {count} pictures. Those like {cells[0][order[0]][-60:]} were used; "
                f"--columns image={width + 1} takes the next."
            )


def _delimited(path: Path, lines: dict[int, str]) -> Table:
    """Read CSV or similar text. `lines` maps each line's number to its text."""
    separator = _separator(list(lines.values()))
    split = {n: cells for n, line in lines.items() if any(cells := _cells(line, separator))}
    rows = list(split.values())
    width = Counter(map(_filled, rows[:_SAMPLE][::-1])).most_common(1)[0][0] if rows else 0
    header = _header_at(rows[:_SAMPLE], width)
    names = [""] * width if header is None else rows[header]
    if separator == " " and len(names) > width and not plain_name(names[0]):  # NumPy puts a # before its header
        names = names[1:]
    if 0 < len(names) == width - 1 and all(row[0].isdecimal() and IMAGE.search(row[1]) for row in rows[-2:] if row[1:]):
        names = ["", *names]  # R writes no heading for its column of row numbers
    if separator == " " and len(names) > width:
        raise InputError(f"{path} has {len(names)} words in its header for {width} columns; give each a one-word name")
    layout = _layout_of(names, rows)
    if header is None:
        layout = next((each for each in KNOWN if each.file == path.name and 0 < len(each.columns) <= width), layout)
        names = list(layout.columns) or names
    usual_columns = bool(layout.columns) and (
        header is None or bool(re.match("cent.*,left.*,right", ",".join(names[:3]).lower()))
    )
    # A second log may have been appended with its own header, so repeated headers are dropped.
    kept = {n: cells for n, cells in islice(split.items(), 0 if header is None else header + 1, None) if cells != names}
    table = Table(
        path, layout, names, [_without_split_paths(c) if usual_columns else c for c in kept.values()], list(kept)
    )
    faults = []
    for row, cells in enumerate(table.rows):
        if header is not None and sorted(cells) == sorted(names):
            raise InputError(f"{path}, line {table.lines[row]}: the columns change their order; split the file there")
        wide = _filled(cells) > len(names)
        # A cell of "-0" suggests that a number such as -0,25 was split at its decimal comma.
        split_number = separator == "," and header is None and "-0" in cells[:-1] and "." not in "".join(cells[1:])
        if split_number or (wide and sum(bool(re.fullmatch(r"-?\d+([eE][-+]?\d+)?", cell)) for cell in cells) > 1):
            faults.append((row, ",".join(cells)))
        if wide or (usual_columns and len(cells) < len(names)):
            table.rows[row] = []
    table.refuse_if_common(faults, DECIMAL_COMMAS)
    _split_joined_pictures(table)
    return table


def read_table(path: Path) -> Table:
    text = read_text(path)
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    if path.suffix.lower().endswith(("json", "jsonl")):
        records = parse_json(text, list) or _records_in(parse_json(text, dict) or {})
        return of_records(path, records or [parse_json(line, dict) for line in lines.values()])
    return _by_pattern(path, list(lines.values()), path.name) or _delimited(path, lines)


def of_sidecars(folder: Path, paths: Sequence[Path]) -> Table | None:
    """Make a table from sidecar files, or return None if these files are not sidecars.

    A sidecar is a small file that is named like one picture, and holds that picture's JSON record or line of values.
    """
    paths = [path for path in paths if path.suffix == paths[len(paths) // 2].suffix]
    if len(paths) < _FEWEST_SIDECARS or paths[1].stat().st_size > 10_000:
        return None
    check_length(folder, len(paths))
    if parse_json(text := read_text(paths[1]).strip(), dict):
        records = [(path.stem, parse_json(read_text(path), dict)) for path in paths]
        return of_records(folder, [record and {"id": stem} | record for stem, record in records])
    if "\n" in text:
        return None
    rows = [[path.stem, *re.split(r"[\s;]+|,\s+|,(?=-?\d+\.)", read_text(path).strip())] for path in paths]
    return Table(folder, PLAIN, ["image", *[""] * (len(rows[1]) - 1)], rows)


def by_video(table: Table) -> list[Table]:
    """Split a table into one table for each video that its rows name. A table that names no video stays whole."""
    for index in range(len(table.names)):
        if any(map(VIDEO.search, table.sample(index))):
            parts: dict[str, list[list[str]]] = {}
            for name, row in zip(table.column(index), table.rows, strict=True):
                parts.setdefault(name, []).append(row)
            return [
                replace(table, rows=rows, lines=(), video=name) for name, rows in parts.items() if VIDEO.search(name)
            ]
    return [table]


def of_classes(folder: Path, pictures: dict[str, list[str]]) -> Table | None:
    """Make a table from stills that are sorted into folders called left, forward and right, or else return None.

    `pictures` maps each subfolder's name to the names of its pictures.
    """
    steering = {name: _DIRECTIONS[name.lower()] for name in pictures if name.lower() in _DIRECTIONS and pictures[name]}
    if set(steering.values()) != {-1, 0, 1}:
        return None
    rows = [[f"{name}/{file}", str(side)] for name, side in steering.items() for file in pictures[name]]
    check_length(folder, len(rows))
    # Sorting by a hash shuffles the rows repeatably, so that any part of the recording is a fair sample.
    rows.sort(key=lambda row: zlib.crc32(row[0].encode(errors="replace")))
    others = [name for name in pictures if name not in steering and pictures[name]]
    notes = [f"The folders {', '.join(others)} name no direction, so they were left out."] if others else []
    return Table(
        folder, CLASSES, ["image", "steering", "segment"], [[*row, str(n)] for n, row in enumerate(rows)], notes=notes
    )


def of_names(folder: Path, names: Sequence[str]) -> Table:
    """Make a table from the pictures' names. Each number in a name gets a column, named after the word before it."""
    if table := _by_pattern(folder, names, ""):
        # Sort by the random part of each name, so that any part of the recording is a fair sample.
        table.rows.sort(key=lambda row: row[-1:])
        return table
    stems = (STAMP.sub("", UUID.sub("", IMAGE.sub("", name))) for name in names)
    found = [re.findall(r"(\D*)(\d+(?:\.\d+)?(?:[eE]-\d+)?)", stem) for stem in stems]
    width = Counter(map(len, found)).most_common(1)[0][0]
    alike = [parts for parts in found if len(parts) == width]
    # A hyphen before a number is a minus sign, unless every name has a hyphen there.
    before = [min((parts[index][0] for parts in alike), key=len) for index in range(width)]
    before = [re.sub(r"(?<=[\W_])-$", "", text) for text in before]
    rows = [
        [
            name,
            *(
                f"-{digits}" if text.endswith("-") and text != usual else digits
                for (text, digits), usual in zip(parts, before, strict=True)
            ),
        ]
        if len(parts) == width
        else []
        for name, parts in zip(names, found, strict=True)
    ]
    table = Table(folder, NAMED, ["image", *("".join(re.findall(r"[a-zA-Z]+", text)[-1:]) for text in before)], rows)
    for index in range(1, width + 1):  # sort by the number that counts the frames, which need not come first
        counts = [number(cell) for cell in table.column(index) if cell]
        if len(set(counts)) == len(counts) and all(count.is_integer() or count > 1e6 for count in counts):
            rows.sort(key=lambda row, index=index: number(row[index]) if row else -1)  # type: ignore[misc]
            break
    return table
