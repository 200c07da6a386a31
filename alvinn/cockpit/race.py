"""A race in the window: the stopwatch, the bests, and a ghost to chase. It draws nothing."""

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

RUN_UP_M = 80.0  # so that the first lap is a flying one too
PACEMAKING = 2  # steps for each of the person's
RIVALS = {YOU: "your best lap", NETWORK: "your network"}


def to_the_grid(world: World) -> Stopwatch:
    track = world.roadmap.tracks[0]
    run_up_m = RUN_UP_M * track.closed
    world.put_back(np.array([True]), np.array([-run_up_m % track.length]))
    return Stopwatch(track.length, run_up_m)


def _timed(watch: Stopwatch, tick: Tick, world: World) -> Lap | None:
    return watch.add(float(tick.gained[0]), float(tick.offset[0]), bool(tick.put_back[0] or world.off_road[0]))


class Pacemaker:
    """Networks that drive one lap in a car of their own, unaided, and faster than real time so as to stay ahead."""

    def __init__(self, world: World, pilots: Sequence[Pilot]) -> None:
        self._watch = to_the_grid(world)
        self._drive = Drive(world, ArbiterDriver(Arbiter(pilots, hand_backs=False)))

    @property
    def done(self) -> bool:
        return bool(self._watch.laps)

    @property
    def lap(self) -> Lap:
        """As far as it has got."""
        return self._watch.laps[0] if self.done else self._watch.so_far

    def step(self) -> None:
        if not self.done:
            _timed(self._watch, self._drive.tick(), self._drive.world)


class Result(NamedTuple):
    lap: Lap
    is_best: bool
    rival: str = ""  # whose lap it is set beside, if any
    gaps: Array = np.zeros(0)
    said: Sequence[str] = ()


class Race:
    def __init__(self, world: World) -> None:
        self.world, self.track = world, world.roadmap.tracks[0]
        self.book = LapBook(world)
        self.rival: str | None = YOU  # whose ghost is raced
        self.ghost: Lap | None = None
        self.result: Result | None = None  # of the last lap
        self._pacemaker: Pacemaker | None = None
        self._other_world: World | None = None
        self.restart()

    def restart(self) -> None:
        self.watch, self._drivers = to_the_grid(self.world), set[str | None]()
        self.ghost = self.book.bests.get(YOU) if self.rival == YOU else None
        self._pacemaker, self._following, self.result = None, True, None

    def choose_rival(self, has_network: bool) -> None:
        """The next one. The car goes back to the grid, to start level with it."""
        rivals = [YOU, *[NETWORK] * has_network, None]
        self.rival = rivals[(rivals.index(self.rival) + 1) % len(rivals)] if self.rival in rivals else None
        self.restart()

    def add(self, tick: Tick, driver: str | None, pilots: Sequence[Pilot]) -> None:
        """One step, by YOU, the NETWORK, or with None a scripted driver."""
        self._drivers = {*self._drivers, driver} if self.watch.along > 0 else {driver}
        if self.rival == NETWORK and pilots:
            self._make_pace(pilots)
        if lap := _timed(self.watch, tick, self.world):
            self._finish(lap)

    def _make_pace(self, pilots: Sequence[Pilot]) -> None:
        """A lap is raced while it is being driven only the first time. Then the newest weights drive the next."""
        if not self._pacemaker:
            world = self.world
            self._other_world = self._other_world or World(world.scene, world.held_speed, world.delay_s, world.car)
            self._pacemaker = Pacemaker(self._other_world, pilots)
        for _ in range(PACEMAKING):
            self._pacemaker.step()
        if self._following:
            self.ghost = self._pacemaker.lap
            if self._pacemaker.done:
                self._following, self._pacemaker = False, None

    def _finish(self, lap: Lap) -> None:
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
            self.ghost, self._pacemaker = self._pacemaker.lap, None
        if driver:
            self.book.add(driver, lap)

    @property
    def gap(self) -> float | None:
        """Seconds behind the ghost."""
        if not self.ghost or not 0 < self.watch.along <= self.ghost.along[-1]:
            return None
        return self.watch.time - float(self.ghost.time_at(self.watch.along))

    def ghost_at(self, earlier_s: float = 0.0) -> complex | None:
        """As a road position."""
        running = self.ghost and self.watch.along > 0 and self.watch.time <= self.ghost.seconds
        return complex(self.ghost.place_at(self.watch.time - earlier_s)) if self.ghost and running else None
