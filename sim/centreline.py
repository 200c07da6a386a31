"""Reads the points of a track file: CSV, GPX or GeoJSON."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from sim.arrays import Array
from sim.errors import InputError

MAX_BYTES = 20_000_000
MAX_POINTS = 100_000
EARTH_M = 6_371_000.0
_COLUMNS = {  # by the words that a header may have; the first that fits is taken
    "right": {"right"},
    "left": {"left"},
    "width": {"width", "w"},
    "longitude": {"longitude", "lon", "lng", "long"},
    "latitude": {"latitude", "lat"},
    "x": {"x", "east", "easting"},
    "y": {"y", "north", "northing"},
}


class Centreline(NamedTuple):
    points: Array  # complex, in metres, as on a map: y is to the left of x
    widths: Array | None = None  # (2, points): to the right edge, and to the left


def _from_degrees(longitude: Array, latitude: Array) -> Array:
    if not ((np.abs(latitude) <= 90) & (np.abs(longitude) <= 360)).all():
        raise InputError("its coordinates are not degrees of longitude and latitude; save metres as a CSV of x,y")
    east = (longitude - longitude[0] + 180) % 360 - 180
    return np.asarray(
        EARTH_M * (np.radians(east) * np.cos(np.radians(latitude)) + 1j * np.radians(latitude - latitude[0]))
    )


def _gpx(path: Path) -> Centreline:
    root = ElementTree.parse(path).getroot()
    points = root.findall(".//{*}trkpt") or root.findall(".//{*}rtept") or root.findall(".//{*}wpt")
    return Centreline(_from_degrees(*_checked([(point.attrib["lon"], point.attrib["lat"]) for point in points]).T))


def _lines(part: Any) -> list[list[Any]]:
    """Every line in a part of a GeoJSON file."""
    if not isinstance(part, dict):
        return []
    if part.get("type") in ("LineString", "MultiLineString", "Polygon", "MultiPolygon"):
        shapes = part["coordinates"]
        outlines = {"LineString": [shapes], "Polygon": shapes[:1], "MultiPolygon": [each[0] for each in shapes]}
        return list(outlines.get(part["type"]) or shapes)
    inner = [part.get("geometry"), *part.get("features", ()), *part.get("geometries", ())]
    return [line for each in inner for line in _lines(each)]


def _geojson(path: Path) -> Centreline:
    """The longest line, with those that go on from its ends. A pit lane or a marker is left out."""
    lines = [[tuple(point[:2]) for point in line] for line in _lines(json.loads(path.read_bytes())) if line]
    lines.sort(key=lambda line: float(np.abs(np.diff(np.array(line, float), axis=0)).sum()))
    whole, by_end = lines.pop() if lines else [], dict[tuple[Any, ...], list[list[tuple[Any, ...]]]]()
    for line in lines:
        by_end.setdefault(line[0], []).append(line)
        by_end.setdefault(line[-1], []).append(line)
    for _ in ("forward", "back"):
        while whole and whole[0] != whole[-1] and (joining := [each for each in by_end.get(whole[-1], ()) if each]):
            whole += joining[-1][1:] if joining[-1][0] == whole[-1] else joining[-1][-2::-1]
            joining[-1].clear()
        whole.reverse()
    return Centreline(_from_degrees(*_checked(whole).T))


def _csv(path: Path) -> Centreline:
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8, GPX or GeoJSON")
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if re.search(r"\w", line)]
    data = [(number, line) for number, line in lines if not line.startswith("#")]
    start = next((row for row, (_, line) in enumerate(data) if re.match(r"""["']?\s*[-+]?[.,]?\d""", line)), 0)
    delimiter = next((mark for mark in ";\t," if data and mark in data[start][1]), " ")

    def cells(line: str) -> list[str]:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))

    # The header is the last line above the numbers that names a position. It may be a comment.
    columns: dict[str, int] = {}
    for number, line in lines:
        if data and number >= data[start][0]:
            break
        words = [set(re.findall("[a-z]+", cell.lower())) for cell in cells(line.lstrip("# "))]
        kinds = [next((kind for kind, names in _COLUMNS.items() if names & each), "") for each in words]
        if {"x", "y"} <= set(kinds) or {"longitude", "latitude"} <= set(kinds):
            columns = {kind: kinds.index(kind) for kind in _COLUMNS if kind in kinds}
    if not columns:
        count = len(list(filter(None, cells(data[start][1])))) if data else 2
        if count not in (2, 4):
            raise InputError(f"it has {count} column(s) and no header that names x and y, or lat and lon")
        columns = dict(zip(("x", "y", "right", "left")[:count], range(count), strict=True))
    rows = []
    for number, line in data[start : start + MAX_POINTS + 1]:
        row = cells(line)
        try:
            rows.append([float(row[index].replace(",", ".")) for index in columns.values()])
        except (ValueError, IndexError):
            raise InputError(
                f"line {number} does not have a number for each of {', '.join(columns)}: {line!r:.60}"
            ) from None
    named = dict(zip(columns, _checked(rows).T, strict=True))
    metres = "x" in named and "y" in named
    points = named["x"] + 1j * named["y"] if metres else _from_degrees(named["longitude"], named["latitude"])
    if "right" in named and "left" in named:
        return Centreline(points, np.array([named["right"], named["left"]]))
    if "width" not in named and named.keys() & {"right", "left"}:
        raise InputError("it has a width to one side only; give both left and right, or one width")
    return Centreline(points, np.array([named["width"] / 2] * 2) if "width" in named else None)


def _checked(rows: list[Any]) -> Array:
    if not 2 <= len(rows) <= MAX_POINTS:
        raise InputError(f"it has {'too many' if len(rows) > 2 else len(rows)} points; it takes 2 to {MAX_POINTS:,}")
    numbers = np.array(rows, float)
    if (wrong := np.flatnonzero(~(np.abs(numbers) < 1e9).all(axis=1))).size:
        raise InputError(f"point {wrong[0] + 1} is not made of ordinary numbers")
    return numbers


def read_centreline(path: Path) -> Centreline:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES // 10**6} MB, the limit for a track file")
    read = {".gpx": _gpx, ".geojson": _geojson, ".json": _geojson}.get(path.suffix.lower(), _csv)
    try:
        return read(path)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"it is damaged, or not what its name says ({cause})") from error
