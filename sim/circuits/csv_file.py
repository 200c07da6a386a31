"""Reads a track from a table of text. A column is used only if its whole name says what the column holds."""

import csv
import io
import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.circuits.centreline import MAX_POINTS, Centreline, as_numbers, from_degrees
from sim.errors import InputError

_NAMES = {
    "x": "x|east|easting",
    "y": "y|north|northing",
    "z": "z",
    "latitude": "lat|latitude",
    "longitude": "lon|lng|long|longitude",
    "width": "(track|road|lane)?width",
    "circuit_width": "circuit width",
    "right": "(w |width )?right( width| edge)?|w r|width r",
    "left": "(w |width )?left( width| edge)?|w l|width l",
}
_FILLERS = re.compile(
    "pos|position|loc|location|coord|coordinate|gps|gnss|utm|wgs|world|ref|track|tr|road|lane|cent(er|re)|line|to|the|"
    "deg|degrees|decimal"
)
_METRES = {"km": 1000, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "yd": 0.9144, "in": 0.0254}
_METRES |= dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0)
_METRES |= {"foot": 0.3048, "feet": 0.3048, "yard": 0.9144, "yards": 0.9144}
_PREAMBLE = 100  # the most lines that may come before the numbers
_LONGEST_LINE = 20_000


class _Column(NamedTuple):
    role: str  # a key of _NAMES, or "" for a column that is not used
    metres: float | None  # the metres in one unit of the column, if its name gives a unit
    name: str = ""


def _cells(line: str) -> list[str]:
    """Split a line into cells, dropping blank cells at the end. Beside another separator, a comma is a decimal mark."""
    line = line.lstrip("# ")
    if not (separator := next((mark for mark in ";\t," if mark in line), None)):
        return re.findall(r"\S+(?:\s+[(\[]\S*)?", line)  # a unit in brackets stays with its name
    return [
        cell.strip() for cell in next(csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True))
    ]


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def _is_data(line: str) -> bool:
    return not line.startswith("#") and sum(bool(re.fullmatch(r"\W?[\d.,]+([eE]\W?\d+)?", c)) for c in _cells(line)) > 1


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _column(name: str) -> _Column:
    words = _words(name)
    core = " ".join(word for word in words if word not in _METRES and not _FILLERS.fullmatch(word))
    role = next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, core)), "")
    return _Column(role, next((_METRES[word] for word in words[::-1] if word in _METRES), None), name)


def _names_a_position(line: str) -> bool:
    roles = {_column(name).role for name in _cells(line)}
    return {"x", "y"} <= roles or {"longitude", "latitude"} <= roles


def _named(header: str, below: list[str]) -> list[_Column]:
    """The columns that a header names. The lines `below` the header and above the numbers may give the units."""
    columns = list(map(_column, _cells(header)))
    for units in (_cells(line) for line in below if not line.startswith("#")):
        for index, (column, unit) in enumerate(zip(columns, units, strict=False)):
            columns[index] = column._replace(metres=column.metres or _column(unit).metres)
            if column.role in ("x", "y") and _words(unit) and not columns[index].metres and len(units) == len(columns):
                raise InputError(f"'{unit:.20}' is not a known unit for {column.role}; use m, km, cm, mm, ft, yd or in")
    if {"longitude", "latitude"} <= {column.role for column in columns}:  # x and y may then be an accelerometer's
        columns = [_Column("", None) if column.role in ("x", "y", "z") else column for column in columns]
    for column in columns:
        if column.role and len(same := [each.name for each in columns if each.role == column.role]) > 1:
            raise InputError(f"the {column.role} column could be '{same[0]}' or '{same[1]}'; remove one")
        if not column.role and re.search(r"width|^w$|^(left|right).bound", column.name.lower()):
            raise InputError(
                f"it is not clear what '{column.name}' measures; call it width, left or right, or remove it"
            )
    return columns


def _unnamed(above: list[str], first_row: str) -> list[_Column]:
    """The columns of a table with no header that names a position: x and y, and perhaps the two widths."""
    count = len(_cells(first_row))
    if above and len(_cells(above[-1])) == count and (count > 2 or not above[-1].startswith("#")):
        raise InputError(f"the header names neither x and y, nor lat and lon: {above[-1]!r:.80}")
    if count not in (2, 4):
        raise InputError(f"the file has {count} column(s) and no header that names x and y, or lat and lon")
    return [_Column(role, None) for role in ("x", "y", "right", "left")[:count]]


def _values(lines: list[tuple[int, str]], columns: list[_Column]) -> dict[str, Array]:
    """The numbers in each used column, keyed by the column's role. Lengths are converted to metres."""
    used = {column.role: index for index, column in enumerate(columns) if column.role}
    rows = []
    for number, line in lines:
        if len(cells := _cells(line)) > len(columns) or (len(cells) < len(columns) and not re.search("[;\t,]", line)):
            raise InputError(
                f"line {number} has {len(cells)} values for {len(columns)} columns; with decimal commas, separate the "
                f"columns by semicolons: {line!r:.60}"
            )
        try:
            rows.append([_number(cells[index]) for index in used.values()])
        except (ValueError, IndexError):
            raise InputError(
                f"line {number} does not have a number for each of {', '.join(used)}: {line!r:.60}"
            ) from None
    usual = next((column.metres for column in columns if column.role in ("x", "y") and column.metres), 1)
    units = [1 if role in ("latitude", "longitude") else columns[index].metres or usual for role, index in used.items()]
    return dict(zip(used, (as_numbers(rows) * units).T, strict=True))


def _widths(values: dict[str, Array]) -> Array | None:
    if "right" in values and "left" in values:
        return np.array([values["right"], values["left"]])
    if (width := values.get("width", values.get("circuit_width"))) is not None:
        return np.array([width / 2] * 2)
    if values.keys() & {"right", "left"}:
        raise InputError("the file has a width to one side only; give both left and right, or one width")
    return None


def read_csv(content: bytes) -> Centreline:
    if b"\0" in content:
        raise InputError("the file is not UTF-8 text; save it as CSV UTF-8, GPX, KML or GeoJSON")
    numbered = enumerate(io.StringIO(content.decode("utf-8-sig", "replace"), newline=None), 1)
    filled = ((number, line[:_LONGEST_LINE].strip(" \n")) for number, line in numbered if re.search(r"\w", line))
    lines = list(islice(filled, 2 * MAX_POINTS))
    top = [line for _, line in lines[:_PREAMBLE]]
    headers = [row for row, line in enumerate(top) if _names_a_position(line)]
    start = next((row for row, line in enumerate(top) if _is_data(line) and row > min(headers, default=-1)), None)
    if start is None:
        raise InputError("the file has 0 points: no line holds two numbers")
    header = max((row for row in headers if row < start), default=None)
    columns = _unnamed(top[:start], top[start]) if header is None else _named(top[header], top[header + 1 : start])
    values = _values([each for each in lines[start:] if not each[1].startswith("#")][: MAX_POINTS + 1], columns)
    traced = "latitude" in values and "longitude" in values
    if not traced and "z" in values and np.ptp(values["z"]) > np.ptp(values["y"]):
        raise InputError(
            "z varies more than y, so y may be the height, as in many games; call the two ground columns x and y, as "
            "on a map, and remove the height"
        )
    points = from_degrees(values["longitude"], values["latitude"]) if traced else values["x"] + 1j * values["y"]
    return Centreline(points, _widths(values), "circuit_width" in values, traced)
