"""A race in the window: the stopwatch, the best laps, and a ghost to chase. Nothing is drawn here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.racing import NETWORK, YOU, LapBook
from alvinn.simulation.adapters import ArbiterDriver
from sim.arrays import Array
from sim.laps import Lap, Stopwatch, gaps, won_and_lost
from sim.loop import Drive, Tick
from sim.world import World

RUN_UP_M = 80.0  # the car starts this far before the line, so that the first lap also begins at speed
PACEMAKER_STEPS = 2  # steps that the pacemaker drives for each of the person's steps
RIVALS = {YOU: "your best lap", NETWORK: "your network"}


def to_the_grid(world: World) -> Stopwatch:
    """Put the car at the start, and return a new stopwatch. An open road has no run-up."""
    track = world.roadmap.tracks[0]
    run_up_m = RUN_UP_M if track.closed else 0.0
    world.put_back(np.array([True]), np.array([-run_up_m % track.length]))
    return Stopwatch(track.length, run_up_m)


def _time_step(watch: Stopwatch, tick: Tick, world: World) -> Lap | None:
    """Add a step to the stopwatch. Returns the lap that the step completes, if any."""
    return watch.add(float(tick.gained[0]), float(tick.offset[0]), bool(tick.put_back[0] or world.off_road[0]))


class Pacemaker:
    """A second car, in which the networks drive one lap unaided. It runs faster than real time, to stay ahead."""

    def __init__(self, world: World, pilots: Sequence[Pilot]) -> None:
        self._watch = to_the_grid(world)
        self._drive = Drive(world, ArbiterDriver(Arbiter(pilots, hand_backs=False)))

    @property
    def done(self) -> bool:
        return bool(self._watch.laps)

    @property
    def lap(self) -> Lap:
        """The finished lap, or the part that has been driven so far."""
        return self._watch.laps[0] if self.done else self._watch.so_far

    def step(self) -> None:
        if not self.done:
            _time_step(self._watch, self._drive.tick(), self._drive.world)


class Result(NamedTuple):
    lap: Lap
    is_best: bool
    rival: str = ""  # the rival that this lap is compared with, if any
    gaps: Array = np.zeros(0)  # seconds behind the rival, at evenly spaced places
    said: Sequence[str] = ()  # sentences on where most time was lost and won


class Race:
    def __init__(self, world: World) -> None:
        self.world = world
        self.track = world.roadmap.tracks[0]
        self.book = LapBook(world)
        self.rival: str | None = YOU  # whose ghost is raced
        self.ghost: Lap | None = None
        self.result: Result | None = None  # of the last lap
        self._pacemaker: Pacemaker | None = None
        self._other_world: World | None = None
        self.restart()

    def restart(self) -> None:
        self.watch = to_the_grid(self.world)
        self._drivers = set[str | None]()  # everyone who has steered during this lap
        self.ghost = self.book.bests.get(YOU) if self.rival == YOU else None
        self._pacemaker = None
        self._following = True  # the ghost follows a lap that the pacemaker is still driving
        self.result = None

    def choose_rival(self, has_network: bool) -> None:
        """Switch to the next rival. The car goes back to the grid, so that both start level."""
        rivals = [YOU, NETWORK, None] if has_network else [YOU, None]
        self.rival = rivals[(rivals.index(self.rival) + 1) % len(rivals)] if self.rival in rivals else None
        self.restart()

    def add(self, tick: Tick, driver: str | None, pilots: Sequence[Pilot]) -> None:
        """Add one step to the race. `driver` is YOU, NETWORK, or None for a scripted driver."""
        self._drivers = {*self._drivers, driver} if self.watch.along > 0 else {driver}
        if self.rival == NETWORK and pilots:
            self._step_pacemaker(pilots)
        if lap := _time_step(self.watch, tick, self.world):
            self._finish(lap)

    def _step_pacemaker(self, pilots: Sequence[Pilot]) -> None:
        """Advance the networks' car.

        The first ghost follows a lap that is still being driven. After that, the ghost replays a finished lap while
        the newest weights drive the next one.
        """
        if not self._pacemaker:
            world = self.world
            self._other_world = self._other_world or World(world.scene, world.held_speed, world.delay_s, world.car)
            self._pacemaker = Pacemaker(self._other_world, pilots)
        for _ in range(PACEMAKER_STEPS):
            self._pacemaker.step()
        if self._following:
            self.ghost = self._pacemaker.lap
            if self._pacemaker.done:
                self._following = False
                self._pacemaker = None

    def _finish(self, lap: Lap) -> None:
        """Compare a finished lap with the ghost. Only a clean lap by a single driver can count as a best."""
        driver = self._drivers.pop() if len(self._drivers) == 1 and lap.clean else None
        best = self.book.bests.get(driver or "")
        self.result = Result(lap, bool(driver) and (not best or lap.seconds < best.seconds))
        if self.rival and self.ghost and self.ghost.along[-1] >= self.track.length - 1:
            compared = gaps(lap, self.ghost), won_and_lost(lap, self.ghost, self.track)
            self.result = Result(lap, self.result.is_best, RIVALS[self.rival], *compared)
        self._drivers = set()
        if self.rival == YOU and driver == YOU and self.result.is_best:
            self.ghost = lap
        elif self.rival != YOU and self._pacemaker and self._pacemaker.done:
            self.ghost = self._pacemaker.lap
            self._pacemaker = None
        if driver:
            self.book.add(driver, lap)

    @property
    def gap(self) -> float | None:
        """Seconds behind the ghost."""
        if not self.ghost or not 0 < self.watch.along <= self.ghost.along[-1]:
            return None
        return self.watch.time - float(self.ghost.time_at(self.watch.along))

    def ghost_at(self, earlier_s: float = 0.0) -> complex | None:
        """The ghost's road position `earlier_s` seconds ago, or None if no ghost is on the track."""
        running = self.ghost and self.watch.along > 0 and self.watch.time <= self.ghost.seconds
        return complex(self.ghost.place_at(self.watch.time - earlier_s)) if self.ghost and running else None
