"""Road types: what a road looks like and how sharply it bends. They are data, read from TOML."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

from sim.defaults import ROADS
from sim.errors import InputError, check_range

MAX_FILE_BYTES = 100_000
MAX_ITEMS = 40  # stripes, or lanes of traffic
MAX_ROUTE_TYPES = 12
MAX_ACROSS_M = 12.0
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Material:
    colour: Colour
    patches: Colour
    roughness: float


@dataclass(frozen=True)
class Stripe:
    at_m: float
    width_m: float
    colour: Colour
    ragged_m: float
    opacity: float
    dash_m: float
    gap_m: float
    paint: bool


@dataclass(frozen=True)
class Lane:
    at_m: float
    speed: float


@dataclass(frozen=True)
class Road:
    """docs/roads.md explains each field."""

    name: str
    toml: str = field(compare=False)  # its comments and layout do not make it another road
    min_radius_m: float
    left_m: float
    right_m: float
    ragged_m: float
    guardrail: bool
    ground: Material
    surface: Material
    stripes: tuple[Stripe, ...]
    traffic: tuple[Lane, ...]


Roads = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Road]


class _Table:
    """A TOML table whose values are checked as they are taken."""

    def __init__(self, values: object, label: str, model: type) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{label.strip(' .')} must be a table of keys and values")
        known = [key for key in model.__annotations__ if key not in ("name", "toml")]
        if unknown := [key for key in values if key not in known]:
            raise InputError(f"unknown key {label}{unknown[0]}; the keys here are {', '.join(known)}")
        self.values, self.label = values, label

    def get(self, key: str, default: object = None) -> Any:
        if key not in self.values and default is None:
            raise InputError(f"{self.label}{key} is missing")
        return self.values.get(key, default)

    def number(self, key: str, low: float, high: float, default: float | None = None) -> float:
        check_range(self.label + key, value := self.get(key, default), low, high)
        return float(value)

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.get(key, False), bool):
            raise InputError(f"{self.label}{key} must be true or false")
        return value

    def colour(self, key: str, default: Colour | None = None) -> Colour:
        value = self.get(key, default)
        if not isinstance(value, list | tuple) or len(value) != 3:
            raise InputError(f"{self.label}{key} must be [red, green, blue]")
        for part in value:
            check_range(f"each part of {self.label}{key}", part, 0, 255, whole=True)
        return value[0], value[1], value[2]

    def tables(self, key: str, model: type) -> list["_Table"]:
        items = self.get(key, [])
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise InputError(f"{key} must be at most {MAX_ITEMS} tables, each headed [[{key}]]")
        return [_Table(item, f"{key}[{number}].", model) for number, item in enumerate(items, 1)]


def _material(road: _Table, key: str) -> Material:
    table = _Table(road.get(key), f"{key}.", Material)
    colour = table.colour("colour")
    return Material(colour, table.colour("patches", colour), table.number("roughness", 0, 1, 0.05))


def _stripe(table: _Table) -> Stripe:
    stripe = Stripe(
        at_m=table.number("at_m", -MAX_ACROSS_M, MAX_ACROSS_M),
        width_m=table.number("width_m", 0.02, MAX_ACROSS_M),
        colour=table.colour("colour"),
        ragged_m=table.number("ragged_m", 0, 1, 0),
        opacity=table.number("opacity", 0, 1, 1),
        dash_m=table.number("dash_m", 0, 100, 0),
        gap_m=table.number("gap_m", 0, 100, 0),
        paint=table.flag("paint"),
    )
    if (stripe.dash_m or stripe.gap_m) and min(stripe.dash_m, stripe.gap_m) < 0.2:
        raise InputError(f"{table.label}dash_m and gap_m go together, each 0.2 or more")
    return stripe


def parse_road(name: str, toml: str, origin: object = None) -> Road:
    try:
        table = _Table(tomllib.loads(toml), "", Road)
        return Road(
            name=name,
            toml=toml,
            min_radius_m=table.number("min_radius_m", 25, 500),
            left_m=table.number("left_m", -MAX_ACROSS_M, -0.5),
            right_m=table.number("right_m", 0.5, MAX_ACROSS_M),
            ragged_m=table.number("ragged_m", 0, 1, 0.1),
            guardrail=table.flag("guardrail"),
            ground=_material(table, "ground"),
            surface=_material(table, "surface"),
            stripes=tuple(map(_stripe, table.tables("stripes", Stripe))),
            traffic=tuple(
                Lane(lane.number("at_m", -MAX_ACROSS_M, MAX_ACROSS_M), lane.number("speed", -60, 60))
                for lane in table.tables("traffic", Lane)
            ),
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin or name}: {error}") from error


def load_road(road: str | os.PathLike[str] | Road) -> Road:
    """A built-in road type by name, or a TOML file, which takes its name from the file's."""
    if isinstance(road, Road):
        return road
    if road in ROADS:
        return parse_road(str(road), (files("sim") / "roads" / f"{road}.toml").read_text("utf-8"))
    path = Path(road)
    if not path.is_file():
        raise InputError(f"unknown road '{road}': choose from {', '.join(ROADS)}, or name a TOML file that exists")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a road file: the limit is {MAX_FILE_BYTES:,} bytes")
    try:
        return parse_road(path.stem, path.read_text("utf-8-sig"), path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from error


def load_roads(roads: Roads) -> tuple[Road, ...]:
    """A list of roads, or a comma list."""
    if isinstance(roads, str):
        roads = [roads] if Path(roads).is_file() else [name.strip() for name in roads.split(",")]
    elif isinstance(roads, os.PathLike):
        roads = [roads]
    check_range("the number of road types in a route", len(roads), 1, MAX_ROUTE_TYPES)
    return tuple(named_apart(list(map(load_road, roads))))


def named_apart(roads: Sequence[Road]) -> list[Road]:
    """Of two different roads called `mine`, the second becomes `mine-2`."""
    renamed: dict[Road, Road] = {}
    for road in dict.fromkeys(roads):
        name, taken = road.name, {other.name for other in renamed.values()}
        if name in taken:
            taken |= {other.name for other in roads}
            name = next(free for number in count(2) if (free := f"{road.name}-{number}") not in taken)
        renamed[road] = replace(road, name=name)
    return [renamed[road] for road in roads]
