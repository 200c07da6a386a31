"""Road types: what a road looks like and how sharply it bends. They are data, read from TOML."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from sim.defaults import CIRCUIT, ROADS
from sim.errors import InputError, check_range
from sim.toml_file import Colour, Table, read_toml

MAX_ROUTE_TYPES = 12
MAX_ACROSS_M = 12.0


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
    grip: float = field(compare=False)  # nor does this, which no camera can see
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


def _material(road: Table, key: str) -> Material:
    table = Table(road.get(key), f"{key}.", Material)
    colour = table.colour("colour")
    return Material(colour, table.colour("patches", colour), table.number("roughness", 0, 1, 0.05))


def _stripe(table: Table) -> Stripe:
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
        table = Table(tomllib.loads(toml), "", Road)
        return Road(
            name=name,
            toml=toml,
            grip=table.number("grip", 0.1, 2, 1),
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
    return parse_road(*read_toml("road", road, (*ROADS, CIRCUIT)), road)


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
