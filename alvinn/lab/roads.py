"""Which simulated road a pilot was taught on. A name alone does not say: two people may each have a `mine.toml`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from alvinn.pilot.pilot import Pilot
from sim.errors import InputError
from sim.road import Road, named_apart, parse_road

_parsed = lru_cache(maxsize=256)(parse_road)


def road_of(pilot: Pilot) -> Road | None:
    toml = pilot.history.notes.road_toml
    return _parsed(pilot.road, toml) if toml else None


def own_roads(pilots: Sequence[Pilot]) -> tuple[Road, ...]:
    if not (known := list(dict.fromkeys(filter(None, map(road_of, pilots))))):
        raise InputError("say where to drive, with --road")
    return tuple(named_apart(known))


def taught_on(pilots: Sequence[Pilot], roads: Sequence[Road]) -> list[str]:
    """For each pilot, what its road is called among `roads`."""

    def name(pilot: Pilot) -> str:
        own = road_of(pilot)
        same = [road.name for road in roads if own and replace(own, name=road.name) == road]
        return same[0] if same and pilot.road not in same else pilot.road

    return list(map(name, pilots))
