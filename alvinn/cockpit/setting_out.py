"""Starts a session from the choices that were made in the garage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from alvinn.cockpit.garage import Garage, Preferences, choices
from alvinn.cockpit.session import Session
from alvinn.data.files import Output, home
from alvinn.simulation.record import new_seed, teaching_world
from alvinn.simulation.venue import venue_for
from sim.errors import InputError


def next_recording(name: str) -> Output:
    return Output.numbered(home() / "recordings", name, ".drive")


def home_session(garage: Garage, seed: int | None = None) -> Session:
    """Start the drive that was chosen in the garage. A choice that no longer exists is replaced by the default."""
    chosen = garage.preferences
    given = {}
    for setting, known in choices().items():
        value = getattr(chosen, setting)
        if not known.keys() >= set(value.split(",") if setting == "conditions" else [value]):
            value = getattr(Preferences(), setting)
            setattr(chosen, setting, value)
        given[setting] = known.get(value, value)
    # The small car and its room are always the same ones here, so that saved networks can still drive.
    venue = venue_for([], given["road"], given["car"], given["track"], reverse=bool(given["track"] and chosen.reverse))
    world = teaching_world(
        venue.roads, new_seed() if seed is None else seed, None, given["conditions"], 0, venue.car, venue.track
    )
    return Session(world, next_recording(world.roadmap.tracks[0].name or chosen.road.removesuffix(".toml")), garage)


def first_session(garage: Garage) -> Session:
    """Start the first drive. If a file that was chosen last time can no longer be used, use the defaults."""
    try:
        return home_session(garage)
    except (InputError, OSError) as error:
        garage.problems.append(str(error))
        garage.preferences.forget_place()
        return home_session(garage)


@contextmanager
def forgetting_a_crash(garage: Garage) -> Iterator[None]:
    """If the cockpit fails, its next start is on the default road, in case the saved choice was the cause."""
    try:
        yield
    except Exception:
        garage.preferences.forget_place()
        with suppress(InputError):
            garage.preferences.save()
        raise
