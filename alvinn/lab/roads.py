"""Which simulated road and car a pilot was taught with. A name does not say: two people may each have a `mine.toml`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from alvinn.data.files import PathLike
from alvinn.pilot.pilot import Pilot
from sim.car import VAN, Car, load_car, parse_car
from sim.circuit import fits, load_track
from sim.defaults import CIRCUIT, TRACKS
from sim.errors import InputError
from sim.road import Road, Roads, load_roads, named_apart, parse_road
from sim.track import Track

_parsed, _parsed_car = lru_cache(maxsize=256)(parse_road), lru_cache(maxsize=256)(parse_car)


def road_of(pilot: Pilot) -> Road | None:
    toml = pilot.history.notes.road_toml
    return _parsed(pilot.road, toml) if toml else None


def car_of(pilot: Pilot) -> Car:
    notes = pilot.history.notes
    return _parsed_car(notes.car or "car", notes.car_toml) if notes.car_toml else VAN


def own_roads(pilots: Sequence[Pilot]) -> tuple[Road, ...]:
    if not (known := list(dict.fromkeys(filter(None, map(road_of, pilots))))):
        raise InputError("say where to drive, with --road")
    return tuple(named_apart(known))


class Venue(NamedTuple):
    roads: tuple[Road, ...]
    car: Car
    track: Track | None  # or else generated ones

    def __str__(self) -> str:
        where = "generated tracks"
        if track := self.track:
            where = f"{track.name}, {'a lap' if track.closed else 'an open road'} of {track.length:,.0f} m"
        return f"The {self.car.name} on {where}; road: {', '.join(road.name for road in self.roads)}."

    def remarks(self, pilots: Sequence[Pilot]) -> list[str]:
        """Where it drives, unless that goes without saying."""
        return [str(self)] * bool(self.track or self.car != VAN) + self.strangers(pilots)

    def strangers(self, pilots: Sequence[Pilot]) -> list[str]:
        car = self.car
        return [
            f"'{pilot.name}' was taught in the {own.name}, with another camera or lock; train it in the {car.name}."
            for pilot in pilots
            if pilot.history.notes.road_toml and ((own := car_of(pilot)).camera, own.lock) != (car.camera, car.lock)
        ]


def venue_for(
    pilots: Sequence[Pilot],
    roads: Roads | None = None,
    car: PathLike | Car | None = None,
    track: PathLike | Track | None = None,
) -> Venue:
    """What is not given is as in the pilots' lessons. Tracks with widths are followed by a built-in one."""
    if car is None and len(cars := list(dict.fromkeys(map(car_of, pilots))) or [VAN]) > 1:
        raise InputError(
            f"these networks were taught in different cars ({', '.join(c.name for c in cars)}); say which, with --car"
        )
    car, chosen = cars[0] if car is None else load_car(car), None if track is None else load_track(track)
    if roads is None and chosen and not any(map(road_of, pilots)):
        roads = CIRCUIT
    if not chosen and pilots and all(pilot.history.notes.edged for pilot in pilots):
        chosen = next((each for each in map(load_track, TRACKS) if fits(each, car)), None)
    return Venue(own_roads(pilots) if roads is None else load_roads(roads), car, chosen)


def taught_on(pilots: Sequence[Pilot], roads: Sequence[Road]) -> list[str]:
    """For each pilot, what its road is called among `roads`."""

    def name(pilot: Pilot) -> str:
        own = road_of(pilot)
        same = [road.name for road in roads if own and replace(own, name=road.name) == road]
        return same[0] if same and pilot.road not in same else pilot.road

    return list(map(name, pilots))
