"""A track as someone gave it: points in metres, before they are made into a road."""

from typing import Any, NamedTuple

import numpy as np

from sim.arrays import Array
from sim.errors import InputError

MAX_POINTS = 100_000
EARTH_M = 6_371_000.0


class Centreline(NamedTuple):
    points: Array  # complex, in metres, as on a map: y is to the left of x
    widths: Array | None = None  # (2, points): to the right edge, and to the left
    circuit_only: bool = False  # the widths are for the `circuit` road type, and any other keeps its own
    traced: bool = False  # by GPS or by hand, so that a point may be several metres out
    scale: float = 1.0  # by which its format is enlarged, unless the user gives another
    notes: tuple[str, ...] = ()  # what was left out, for the user to read


def distances(points: Array) -> Array:
    """From the first point to each, along the line."""
    return np.concatenate([[0], np.cumsum(np.abs(np.diff(points)))])


def as_numbers(rows: Any) -> Array:
    """(points, columns), within the limits."""
    if not 2 <= len(rows) <= MAX_POINTS:
        raise InputError(f"it has {'too many' if len(rows) > 2 else len(rows)} points; it takes 2 to {MAX_POINTS:,}")
    numbers = np.array(rows, float)
    if (wrong := np.flatnonzero(~(np.abs(numbers) < 1e9).all(axis=1))).size:
        raise InputError(f"point {wrong[0] + 1} is not made of ordinary numbers")
    return numbers


def from_degrees(longitude: Array, latitude: Array) -> Array:
    """Metres east and north of the point in the middle, which a receiver's first wild fixes do not move."""
    if not ((np.abs(latitude) <= 90) & (np.abs(longitude) <= 360)).all():
        raise InputError("its coordinates are not degrees of longitude and latitude; save metres as a CSV of x,y")
    middle = np.argsort(latitude)[len(latitude) // 2]
    east, north = (longitude - longitude[middle] + 180) % 360 - 180, latitude - latitude[middle]
    return EARTH_M * (np.radians(east) * np.cos(np.radians(latitude)) + 1j * np.radians(north))
