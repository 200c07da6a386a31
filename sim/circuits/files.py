"""Reads the points of a track file: CSV, GPX, KML, GeoJSON or a NumPy array."""

import csv
import io
import json
import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from sim.arrays import Array
from sim.circuits.centreline import MAX_POINTS, Centreline, as_numbers, from_degrees
from sim.circuits.csv_file import read_csv
from sim.circuits.pieces import longest_road, split_at_gaps
from sim.errors import InputError

MAX_BYTES = 20_000_000
MAX_LINES = 2000
DEEPRACER_SCALE = 18.0
_MAX_ELEMENTS = 20 * MAX_POINTS  # XML and JSON elements are counted first, because parsing builds them all in memory
_PIT_LANE = re.compile(r"(?<![a-z])pit(s|lane)?(?![a-z]|.straight)", re.IGNORECASE)
Line = list[Any]  # pairs of longitude and latitude


def _check_elements(count: int) -> None:
    if count > _MAX_ELEMENTS:
        raise InputError(f"the file has too many points; a track needs 2 to {MAX_POINTS:,}")


def _xml(content: bytes) -> ElementTree.Element:
    _check_elements(content.count(b"<"))
    return ElementTree.fromstring(content)


def _in_metres(lines: list[Line]) -> list[Array]:
    if len(lines) > MAX_LINES:
        raise InputError(f"the file has more than {MAX_LINES:,} separate lines; save only the track's lines")
    points = from_degrees(*as_numbers(list(chain(*lines))).T)
    return np.split(points, np.cumsum(list(map(len, lines)))[:-1])


def _gpx(content: bytes) -> Centreline:
    """Read a GPX file. The segments of one track may be joined, but two tracks are never joined."""
    root = _xml(content)
    tracks = [[part.findall("{*}trkpt") for part in track.iterfind("{*}trkseg")] for track in root.iterfind("{*}trk")]
    logged = any(chain(*tracks))
    if not logged:
        routes = [route.findall("{*}rtept") for route in root.iterfind("{*}rte")]
        tracks = [[each] for each in routes if each] or [[root.findall("{*}wpt")]]
    lines = iter(_in_metres([[(p.attrib["lon"], p.attrib["lat"]) for p in part] for part in chain(*tracks)]))
    groups = [[next(lines) for _ in track] for track in tracks]
    pieces = [[piece for line in group for piece in split_at_gaps(line)] for group in groups] if logged else groups
    road = longest_road(pieces, traced=True)
    if (gaps := sum(map(len, pieces)) - sum(map(len, groups))) and not road.notes:
        return road._replace(
            notes=(f"The log jumps in {gaps} place(s), as when the signal is lost; no gap is bridged.",)
        )
    return road


def _from_map_lines(named: list[tuple[str, Line]]) -> Centreline:
    """The longest road among lines that were drawn on a map. Each line comes with text that may call it a pit lane."""
    lines = _in_metres([line for _, line in named])
    return longest_road([lines], traced=False, avoided=[bool(_PIT_LANE.search(words)) for words, _ in named])


def _kml(content: bytes) -> Centreline:
    named = []
    for mark in _xml(content).iterfind(".//{*}Placemark"):
        shapes = [*mark.iterfind(".//{*}LineString"), *mark.iterfind(".//{*}outerBoundaryIs/{*}LinearRing")]
        texts = [re.sub(r"\s*,\s*", ",", shape.findtext("{*}coordinates", "")) for shape in shapes]
        lines = [[point.split(",")[:2] for point in text.split(maxsplit=MAX_POINTS)] for text in texts]
        lines += [
            [(p.text or "").split()[:2] for p in log.iterfind("{*}coord")] for log in mark.iterfind(".//{*}Track")
        ]
        named += [(mark.findtext("{*}name", ""), line) for line in lines]
    return _from_map_lines(named)


def _features(part: Any, words: str = "") -> list[tuple[str, Line]]:
    """Every line and outline in a part of a GeoJSON file."""
    if not isinstance(part, dict):
        return []
    if (kind := part.get("type")) in ("LineString", "MultiLineString", "Polygon", "MultiPolygon"):
        shapes = part["coordinates"]
        lines = [each[0] for each in shapes] if kind == "MultiPolygon" else shapes[:1] if kind == "Polygon" else shapes
        return [
            (words, [p[:2] for p in line[: MAX_POINTS + 1]]) for line in ([shapes] if kind == "LineString" else lines)
        ]
    words += " ".join(value for value in (part.get("properties") or {}).values() if isinstance(value, str))
    inner = [part.get("geometry"), *part.get("features", ()), *part.get("geometries", ())]
    return [line for each in inner for line in _features(each, words)]


def _geojson(content: bytes) -> Centreline:
    _check_elements(content.count(b"[") + content.count(b"{"))
    return _from_map_lines(_features(json.loads(content)))


def _csv(content: bytes) -> Centreline:
    line = read_csv(content)
    return longest_road([split_at_gaps(line.points)], traced=True) if line.traced and line.widths is None else line


def from_array(values: Any) -> Centreline:
    """Read an array whose first two columns are x and y.

    Two more columns give the widths to the right and the left. Four more give the x and y of both edges, as in
    DeepRacer.
    """
    if (array := np.asarray(values)).dtype.kind not in "fiu" or array.shape[1:] not in ((2,), (4,), (6,)):
        raise InputError(f"a track's array has 2, 4 or 6 columns of numbers, not {array.dtype} of shape {array.shape}")
    columns = as_numbers(array).T
    points = columns[0] + 1j * columns[1]
    if len(columns) < 6:
        return Centreline(points, columns[2:] if len(columns) == 4 else None)
    half_width = np.hypot(*(columns[2:4] - columns[4:])) / 2
    return Centreline(points, np.array([half_width] * 2), scale=DEEPRACER_SCALE if half_width.max() < 1 else 1.0)


def _npy(content: bytes) -> Centreline:
    return from_array(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False))


READERS: dict[str, Callable[[bytes], Centreline]] = {".csv": _csv, ".txt": _csv, ".gpx": _gpx, ".kml": _kml}
READERS |= {".geojson": _geojson, ".json": _geojson, ".npy": _npy}
_NOT_READ = (".kmz", ".fit", ".tcx", ".osm", ".shp", ".svg", ".xml", ".xlsx", ".npz", ".zip", ".gz")


def read_centreline(path: Path) -> Centreline:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES // 10**6} MB, the limit for a track file")
    if (suffix := path.suffix.lower()) in _NOT_READ:
        raise InputError(f"a {suffix} file cannot be read; save it as CSV, GPX, KML or GeoJSON")
    try:
        return READERS.get(suffix, _csv)(path.read_bytes())
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        SyntaxError,
        RecursionError,
        MemoryError,
        csv.Error,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"the file is damaged, or is not in the format that its name says ({cause})") from error
