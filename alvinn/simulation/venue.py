"""Which simulated road and car a pilot was taught with. A name does not say: two people may each have a `mine.toml`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from alvinn.data.files import PathLike
from alvinn.driving.pilot import Pilot
from sim.car import VAN, Car, load_car, parse_car
from sim.circuits.building import TrackLike, fits, load_track
from sim.defaults import CIRCUIT, RC, TAPE, TRACKS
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


def lock_ratio(pilot: Pilot, car: Car) -> float:
    """What its steering is multiplied by, to turn `car` as it turned the simulated car that it was taught in."""
    return car_of(pilot).lock / car.lock if pilot.history.notes.road_toml else 1.0


class Venue(NamedTuple):
    roads: tuple[Road, ...]
    car: Car
    track: Track | None  # or else generated ones

    def __str__(self) -> str:
        where = "generated tracks"
        if track := self.track:
            kind = f"{'a lap' if track.closed else 'an open road'} of {track.length / self.car.scale:,.0f} m"
            where = ", ".join(filter(None, [track.name, kind, track.sense]))
        said = f"The {self.car.name} on {where}; road: {', '.join(road.name for road in self.roads)}."
        return " ".join([said, *(track.notes if track else ())])

    def remarks(self, pilots: Sequence[Pilot]) -> list[str]:
        """Where it drives, unless that goes without saying."""
        return [str(self)] * bool(self.track or self.car != VAN) + self.mismatches(pilots)

    def mismatches(self, pilots: Sequence[Pilot]) -> list[str]:
        """What will look unlike each pilot's lesson."""
        said, car, track = [], self.car, self.track
        for pilot, road in ((pilot, road) for pilot in pilots if (road := road_of(pilot))):
            if (own := car_of(pilot)).camera != car.camera:
                said.append(
                    f"'{pilot.name}' was taught in the {own.name}, with another camera; train it in the {car.name}."
                )
            if (
                track
                and track.half_width is not None
                and not (track.circuit_only or pilot.history.notes.edged or car.small)
            ):
                said.append(
                    f"{track.name} gives its own widths, so the road is {2 * track.half_width.mean():.1f} m wide, and "
                    f"'{pilot.name}' was taught on one of {road.right_m - road.left_m:.1f} m; train it on this track."
                )
        return said

    def warn(self, pilots: Sequence[Pilot]) -> None:
        """For a call of the API, which prints nothing."""
        for mismatch in self.mismatches(pilots):
            warnings.warn(mismatch, stacklevel=3)


def _car_for(pilots: Sequence[Pilot], car: PathLike | Car | None, indoors: bool, seed: int) -> Car:
    cars = list(dict.fromkeys(map(car_of, pilots)))
    if car is None and len(cars) > 1:
        raise InputError(
            f"these networks were taught in different cars ({', '.join(c.name for c in cars)}); say which, with --car"
        )
    if car == RC or (car is None and indoors):
        return next((each for each in cars if each.small), None) or load_car(RC, seed)
    return [*cars, VAN][0] if car is None else load_car(car)


def venue_for(
    pilots: Sequence[Pilot],
    roads: Roads | None = None,
    car: PathLike | Car | None = None,
    track: TrackLike | None = None,
    scale: float | None = None,
    reverse: bool = False,
    seed: int = 0,
) -> Venue:
    """What is not given is as in the pilots' lessons. Lessons on tracks with widths are followed by a built-in one.

    `rc` and `tape` are the pilots' own small car and room, or else those of the `seed`. Each brings the other.
    """
    rooms = [pilot for pilot in pilots if (road := road_of(pilot)) and road.room]
    given = None if roads is None else own_roads(rooms[:1]) if roads == TAPE and rooms else load_roads(roads, seed)
    car = _car_for(pilots, car, bool(given and given[0].room), seed)
    edged = bool(pilots) and all(pilot.history.notes.edged for pilot in pilots)
    if track is None and edged and not car.small:
        track = next((name for name in TRACKS if fits(load_track(name), car)), None)
    if track is None and (scale is not None or reverse):
        raise InputError("--track-scale and --reverse change a track, so they need --track")
    if car.small and not (isinstance(track, Track) or (isinstance(track, str) and track in TRACKS)):
        scale = car.scale * (1 if scale is None else scale)  # a file is taken at its true size
    chosen = None if track is None else load_track(track, scale, reverse)
    if chosen and edged and roads is None:  # they learned their own roads stretched to a track's widths
        chosen = replace(chosen, circuit_only=False)
    if not given and car.small:
        given = own_roads(rooms[:1]) if rooms else load_roads(TAPE, seed)
    if not given and chosen and not any(map(road_of, pilots)):
        given = load_roads(CIRCUIT)
    return Venue(given or own_roads(pilots), car, chosen)


def taught_on(pilots: Sequence[Pilot], roads: Sequence[Road]) -> list[str]:
    """For each pilot, what its road is called among `roads`."""

    def name(pilot: Pilot) -> str:
        own = road_of(pilot)
        same = [road.name for road in roads if own and replace(own, name=road.name) == road]
        return same[0] if same and pilot.road not in same else pilot.road

    return list(map(name, pilots))
