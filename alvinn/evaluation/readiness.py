"""The test drive behind READY. It is driven a step at a time, so that it can run beside a lesson."""

from collections import deque

import numpy as np

from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.simulation.adapters import ArbiterDriver
from sim.arrays import Array
from sim.defaults import CLEAR
from sim.loop import Drive
from sim.road import Road
from sim.scene import Scene, Stream
from sim.world import World

CARS = 16  # side by side, which takes little longer than one
TRIAL_M = 1000.0  # networks mostly stray every few metres or never, so more would only make the sign late
PROMISING_M = 60.0
HANDED_BACK = 0.02  # the share of the distance that a ready network may decline


class ReadinessTest:
    """Cars on unseen tracks, in the car and the conditions of `like`. The latest TRIAL_M are judged."""

    def __init__(self, like: World, road: Road, kicks: bool = False) -> None:
        """With `kicks` it judges twice the distance, in which every car gets one, and nothing is handed back."""
        track, self._kicks, self._judged_m = like.scene.track, kicks, TRIAL_M * (1 + kicks)
        cars = 1 if like.car.small else CARS  # each picture of a room takes as long as all of those
        scene = Scene((road,), like.scene.seed, Stream.VERDICT, range(cars), [CLEAR, *like.scene.conditions], track)
        self.world = World(scene, like.held_speed, like.delay_s, like.car)
        self._starts = np.arange(cars) / cars * scene.roadmap.tracks[0].length * bool(track)
        self._steps: deque[Array] = deque()
        self.restart()

    def restart(self) -> None:
        """For another network altogether."""
        self.world.put_back(np.ones(len(self._starts), bool), self._starts)
        self._steps.clear()
        self._sums, self._clean_m, self._left_m = np.zeros(3), 0.0, 0.0  # metres, interventions, metres handed back
        self._doubt_m = 0.0  # handed back lately, beyond what is allowed
        self._arbiter: Arbiter | None = None

    def offer(self, pilot: Pilot) -> None:
        """Newer weights take the wheel, and drive until the verdict is wholly theirs."""
        if self._arbiter:
            self._arbiter.set_pilots([pilot])
        else:
            self._arbiter = Arbiter([pilot], hand_backs=not self._kicks)
            self._drive = Drive(self.world, ArbiterDriver(self._arbiter), kicks=self._kicks)
        self._left_m = self._judged_m

    @property
    def running(self) -> bool:
        return self._left_m > 0

    def step(self) -> None:
        if not self.running:
            return
        tick = self._drive.tick()
        gained = tick.gained.clip(0)
        self._steps.append(step := np.array([gained.sum(), tick.put_back.sum(), gained[tick.handed_back].sum()]))
        self._sums += step
        while self._sums[0] - self._steps[0][0] >= self._judged_m:
            self._sums -= self._steps.popleft()
        self._clean_m += step[0]
        self._doubt_m = max(self._doubt_m + step[2] - HANDED_BACK * step[0], 0)
        if step[1] or self._doubt_m > HANDED_BACK * self._judged_m:
            self._clean_m = self._doubt_m = 0.0
        self._left_m -= step[0]

    @property
    def ready(self) -> bool:
        return bool(self._clean_m >= self._judged_m)

    @property
    def promising(self) -> bool:
        """It may be about to pass, so it is worth hurrying."""
        return not self.ready and self._clean_m > PROMISING_M

    @property
    def progress(self) -> float:
        """Toward `ready`, from 0 to 1."""
        return 1.0 if self.ready else min(self._clean_m / self._judged_m, 0.97)

    @property
    def verdict(self) -> str:
        metres, interventions, declined = self._sums
        if not metres:
            return "not yet tested"
        distance = f"{metres / self.world.car.scale:.0f} m" if self.world.car.small else f"{metres / 1000:.1f} km"
        if self.ready:
            return f"{distance} with no fault"
        if interventions:
            return f"strayed {'once' if interventions == 1 else f'{interventions:.0f} times'} in {distance}"
        if declined > HANDED_BACK * metres:
            return f"too unsure to drive {declined / metres:.0%} of {distance}"
        return f"{distance} with no fault so far"
