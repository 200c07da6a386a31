"""Chooses the roads, the car and the track for a drive. By default they are the ones that the pilots were taught with.

A pilot's road and car are read from the TOML that its model keeps. A name would not be enough, because two people may
each have a `mine.toml`.
"""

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

_parsed_road = lru_cache(maxsize=256)(parse_road)
_parsed_car = lru_cache(maxsize=256)(parse_car)


def road_of(pilot: Pilot) -> Road | None:
    """The simulated road that the pilot was taught on, or None if its lesson did not come from the simulator."""
    toml = pilot.history.notes.road_toml
    return _parsed_road(pilot.road, toml) if toml else None


def car_of(pilot: Pilot) -> Car:
    """The simulated car that the pilot was taught in. The default is the van."""
    notes = pilot.history.notes
    return _parsed_car(notes.car or "car", notes.car_toml) if notes.car_toml else VAN


def own_roads(pilots: Sequence[Pilot]) -> tuple[Road, ...]:
    """The distinct roads that the pilots were taught on, each with a name of its own."""
    if not (known := list(dict.fromkeys(filter(None, map(road_of, pilots))))):
        raise InputError("say where to drive, with --road")
    return tuple(named_apart(known))


def lock_ratio(pilot: Pilot, car: Car) -> float:
    """The factor on a pilot's steering that makes `car` turn like the simulated car that the pilot was taught in."""
    return car_of(pilot).lock / car.lock if pilot.history.notes.road_toml else 1.0


class Venue(NamedTuple):
    """Where a drive takes place, and in which car."""

    roads: tuple[Road, ...]
    car: Car
    track: Track | None  # None means generated tracks

    def __str__(self) -> str:
        where = "generated tracks"
        if track := self.track:
            kind = f"{'a lap' if track.closed else 'an open road'} of {track.length / self.car.scale:,.0f} m"
            where = ", ".join(filter(None, [track.name, kind, track.sense]))
        said = f"The {self.car.name} on {where}; road: {', '.join(road.name for road in self.roads)}."
        return " ".join([said, *(track.notes if track else ())])

    def remarks(self, pilots: Sequence[Pilot]) -> list[str]:
        """Lines to print before a drive: the venue, unless it is the van on generated tracks, and any mismatches."""
        described = [str(self)] if self.track or self.car != VAN else []
        return described + self.mismatches(pilots)

    def mismatches(self, pilots: Sequence[Pilot]) -> list[str]:
        """A warning for each way in which this venue will look different from a pilot's lesson."""
        car, track = self.car, self.track
        said = []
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
        """Issue the mismatches as Python warnings, because the API prints nothing."""
        for mismatch in self.mismatches(pilots):
            warnings.warn(mismatch, stacklevel=3)


def _car_for(pilots: Sequence[Pilot], car: PathLike | Car | None, indoors: bool, seed: int) -> Car:
    """The car that was asked for, or else the pilots' own. In a room, the default is a small car."""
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
    """Choose a venue. Whatever is not given is taken from the pilots' lessons.

    Pilots that were all taught on tracks with their own widths get a built-in track. The car `rc` and the road `tape`
    mean the pilots' own small car and room. If the pilots have none, these are generated from `seed`. A small car gets
    a room by default, and a room gets a small car.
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
        scale = car.scale * (
            1 if scale is None else scale
        )  # a track file is at true size, so it is enlarged like the car
    chosen = None if track is None else load_track(track, scale, reverse)
    if chosen and edged and roads is None:  # the pilots learned their own roads stretched to a track's widths
        chosen = replace(chosen, circuit_only=False)
    if not given and car.small:
        given = own_roads(rooms[:1]) if rooms else load_roads(TAPE, seed)
    if not given and chosen and not any(map(road_of, pilots)):
        given = load_roads(CIRCUIT)
    return Venue(given or own_roads(pilots), car, chosen)


def taught_on(pilots: Sequence[Pilot], roads: Sequence[Road]) -> list[str]:
    """For each pilot, the name that its own road has in `roads`. The same road may be there under another name."""

    def name(pilot: Pilot) -> str:
        own = road_of(pilot)
        same = [road.name for road in roads if own and replace(own, name=road.name) == road]
        return same[0] if same and pilot.road not in same else pilot.road

    return list(map(name, pilots))
