"""Road types, which say what a road looks like and how sharply it bends. They are read from TOML files."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from sim.defaults import CIRCUIT, ENLARGED, MAX_SEED, ROADS, TAPE
from sim.errors import InputError, check_range
from sim.rooms import taped_room
from sim.toml_file import Colour, Table, read_toml

MAX_ROUTE_TYPES = 12
MAX_ACROSS_M = 12.0
FLOORS = ("plain", "boards", "tiles")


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
class Room:
    floor: str  # one of FLOORS
    gloss: float
    furnishing: int  # a random seed for the room's walls and lamps


@dataclass(frozen=True)
class Road:
    """A road type. docs/roads.md explains each field."""

    name: str
    toml: str = field(compare=False)  # two files that differ only in comments and layout describe the same road
    grip: float = field(compare=False)  # grip is not compared either, because a camera cannot see it
    min_radius_m: float
    left_m: float
    right_m: float
    ragged_m: float
    guardrail: bool
    ground: Material
    surface: Material
    stripes: tuple[Stripe, ...]
    traffic: tuple[Lane, ...]
    room: Room | None = None  # only indoors, for a small car; the road's lengths are then multiplied by ENLARGED


Roads = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Road]


def _material(road: Table, key: str) -> Material:
    table = Table(road.get(key), f"{key}.", Material)
    colour = table.colour("colour")
    return Material(colour, table.colour("patches", colour), table.number("roughness", 0, 1, 0.05))


def _stripe(table: Table, scale: int) -> Stripe:
    stripe = Stripe(
        at_m=table.length("at_m", -MAX_ACROSS_M, MAX_ACROSS_M, scale),
        width_m=table.length("width_m", 0.02, MAX_ACROSS_M, scale),
        colour=table.colour("colour"),
        ragged_m=table.number("ragged_m", 0, 1, 0),
        opacity=table.number("opacity", 0, 1, 1),
        dash_m=table.length("dash_m", 0, 100, scale, 0),
        gap_m=table.length("gap_m", 0, 100, scale, 0),
        paint=table.flag("paint"),
    )
    if (stripe.dash_m or stripe.gap_m) and min(stripe.dash_m, stripe.gap_m) < 0.2:
        raise InputError(f"{table.label}dash_m and gap_m go together, and each must be {0.2 / scale:g} or more")
    return stripe


def _room(table: Table) -> Room:
    if (floor := table.get("floor", FLOORS[0])) not in FLOORS:
        raise InputError(f"room.floor must be one of {', '.join(FLOORS)}")
    return Room(floor, table.number("gloss", 0, 1, 0.5), int(table.number("furnishing", 0, 1e9, 0)))


def parse_road(name: str, toml: str, origin: object = None) -> Road:
    """Read a road type from TOML text. An error message starts with `origin`, or else with `name`."""
    try:
        table = Table(tomllib.loads(toml), "", Road)
        room = _room(Table(table.get("room"), "room.", Room)) if "room" in table.values else None
        scale = ENLARGED if room else 1
        return Road(
            name=name,
            toml=toml,
            grip=table.number("grip", 0.1, 2, 1),
            min_radius_m=table.length("min_radius_m", *((4, 40) if room else (25, 500)), scale),
            left_m=table.length("left_m", -MAX_ACROSS_M, -0.5, scale),
            right_m=table.length("right_m", 0.5, MAX_ACROSS_M, scale),
            ragged_m=table.number("ragged_m", 0, 1, 0.1),
            guardrail=table.flag("guardrail"),
            ground=_material(table, "ground"),
            surface=_material(table, "ground" if room else "surface"),
            stripes=tuple(_stripe(stripe, scale) for stripe in table.tables("stripes", Stripe)),
            traffic=tuple(
                Lane(lane.number("at_m", -MAX_ACROSS_M, MAX_ACROSS_M), lane.number("speed", -60, 60))
                for lane in table.tables("traffic", Lane)
            ),
            room=room,
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin or name}: {error}") from error


def load_road(road: str | os.PathLike[str] | Road, seed: int = 0) -> Road:
    """Load a built-in road type by name, or a TOML file.

    A road type from a file is named after the file. For `tape`, `seed` chooses the room.
    """
    if road == TAPE:
        check_range("seed", seed, 0, MAX_SEED, whole=True)
        return parse_road(TAPE, taped_room(seed))
    if isinstance(road, Road):
        return road
    return parse_road(*read_toml("road", road, (*ROADS, CIRCUIT, TAPE)), road)


def load_roads(roads: Roads, seed: int = 0) -> tuple[Road, ...]:
    """Load the road types of a route, given as a list or as a string of names separated by commas."""
    if isinstance(roads, str):
        roads = [roads] if Path(roads).is_file() else [name.strip() for name in roads.split(",")]
    elif isinstance(roads, os.PathLike):
        roads = [roads]
    check_range("the number of road types in a route", len(roads), 1, MAX_ROUTE_TYPES)
    loaded = tuple(named_apart([load_road(road, seed) for road in roads]))
    if len(loaded) > 1 and any(road.room for road in loaded):
        raise InputError("a room cannot be part of a route; drive each room by itself")
    return loaded


def named_apart(roads: Sequence[Road]) -> list[Road]:
    """Give different roads different names. If two are called `mine`, the second becomes `mine-2`."""
    renamed: dict[Road, Road] = {}
    for road in dict.fromkeys(roads):
        name = road.name
        taken = {other.name for other in renamed.values()}
        if name in taken:
            taken |= {other.name for other in roads}
            name = next(free for number in count(2) if (free := f"{road.name}-{number}") not in taken)
        renamed[road] = replace(road, name=name)
    return [renamed[road] for road in roads]
