"""Shows networks driving, either in a window or as a short film."""

import base64
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from alvinn.cockpit.dashboard import Dashboard
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.session import Session
from alvinn.cockpit.setting_out import next_recording
from alvinn.cockpit.video import Film
from alvinn.data.files import Output, PathLike
from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.reports.html import tag
from alvinn.simulation.record import ticks_in
from alvinn.simulation.venue import venue_for
from sim.camera import RATE_HZ
from sim.car import Car
from sim.circuits.building import TrackLike
from sim.defaults import CLEAR
from sim.errors import InputError
from sim.road import Roads
from sim.scene import Scene
from sim.world import World


def watching(arbiter: Arbiter, names: Sequence[str], world: World, unattended: bool) -> Session:
    """A session in which the arbiter's networks already have the wheel."""
    saved = [Saved(name, pilot) for name, pilot in zip(names, arbiter.pilots, strict=True)]
    garage = Garage(Preferences() if unattended else Preferences.load(), saved)
    session = Session(
        world, next_recording("corrections"), garage, unattended=unattended, pilot_delay_s=arbiter.delay_s
    )
    session.hand_over()
    return session


def film_drive(
    film: Film,
    arbiter: Arbiter,
    names: Sequence[str],
    world: World,
    ticks: int,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    film.write(Dashboard(watching(arbiter, names, world, unattended=True)).film, range(ticks), RATE_HZ, progress)


@dataclass(frozen=True, repr=False)
class Clip:
    """An animated GIF that a notebook can display."""

    gif: bytes

    def __repr__(self) -> str:
        return f"<Clip of {len(self.gif) // 1000} kB: save(path) writes a GIF>"

    def _repr_html_(self) -> str:
        return tag("img", src=f"data:image/gif;base64,{base64.b64encode(self.gif).decode()}", alt="a network driving")

    def save(self, path: PathLike, *, force: bool = False) -> None:
        if Path(path).suffix.lower() != ".gif":
            raise InputError(f"{path}: a clip's name must end in .gif")
        output = Output.of(path, force)
        output.check()
        output.write(self.gif)


def film(
    policy: Pilot | Arbiter | PathLike,
    roads: Roads | None = None,
    seconds: float = 4,
    *,
    seed: int = 0,
    conditions: str | Sequence[str] = CLEAR,
    car: PathLike | Car | None = None,
    track: TrackLike | None = None,
    width: int = 640,
) -> Clip:
    """Film the cockpit while the policy drives an unseen track. No display is needed."""
    arbiter = policy if isinstance(policy, Arbiter) else Arbiter([policy])
    venue = venue_for(arbiter.pilots, roads, car, track, seed=seed)
    venue.warn(arbiter.pilots)
    world = World(Scene(venue.roads, seed, conditions=conditions, track=venue.track), car=venue.car)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.gif")
        film_drive(Film(Output(path), width), arbiter, arbiter.names, world, ticks_in(seconds))
        return Clip(path.read_bytes())
