"""A track as the user gave it: points in metres, before they are made into a road."""

from typing import Any, NamedTuple

import numpy as np

from sim.arrays import Array
from sim.errors import InputError

MAX_POINTS = 100_000
EARTH_M = 6_371_000.0


class Centreline(NamedTuple):
    points: Array  # complex, in metres, as on a map: y is to the left of x
    widths: Array | None = None  # (2, points): the distance to the right edge, and to the left edge
    circuit_only: bool = False  # the widths apply only to the `circuit` road type; other types keep their own width
    traced: bool = False  # the line was traced by GPS or by hand, so a point may be several metres out
    scale: float = 1.0  # the factor by which this file's format is enlarged, unless the user gives another
    notes: tuple[str, ...] = ()  # what was left out, for the user to read


def distances(points: Array) -> Array:
    """The distance along the line from the first point to each point."""
    return np.concatenate([[0], np.cumsum(np.abs(np.diff(points)))])


def as_numbers(rows: Any) -> Array:
    """Convert rows to a (points, columns) array. Too few or too many points are refused, and so are wild values."""
    if not 2 <= len(rows) <= MAX_POINTS:
        count = "too many" if len(rows) > 2 else len(rows)
        raise InputError(f"the track has {count} points; a track needs 2 to {MAX_POINTS:,}")
    numbers = np.array(rows, float)
    if (wrong := np.flatnonzero(~(np.abs(numbers) < 1e9).all(axis=1))).size:
        raise InputError(f"point {wrong[0] + 1} has a value that is too large or is not a number")
    return numbers


def from_degrees(longitude: Array, latitude: Array) -> Array:
    """Convert degrees to metres east + 1j × metres north.

    The origin is the point with the median latitude, so a GPS receiver's first wild fixes do not move the origin.
    """
    if not ((np.abs(latitude) <= 90) & (np.abs(longitude) <= 360)).all():
        raise InputError("the coordinates are not degrees of longitude and latitude; save metres as a CSV of x,y")
    middle = np.argsort(latitude)[len(latitude) // 2]
    east, north = (longitude - longitude[middle] + 180) % 360 - 180, latitude - latitude[middle]
    return EARTH_M * (np.radians(east) * np.cos(np.radians(latitude)) + 1j * np.radians(north))
