"""The test drive behind the cockpit's READY sign. The test advances a step at a time, so it can run during a lesson."""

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

CARS = 16  # stepping this many cars together takes little longer than stepping one
TRIAL_M = 1000.0  # most networks stray either every few metres or never, so a longer test would only delay the sign
PROMISING_M = 60.0  # a network that has gone this far without a fault may be about to pass
MAX_HANDED_BACK = 0.02  # the share of the distance that a ready network may hand back


class ReadinessTest:
    """Drives a network on unseen tracks, with the car and the conditions of the world `like`.

    Only the latest TRIAL_M metres, summed over all the cars, are judged.
    """

    def __init__(self, like: World, road: Road, kicks: bool = False) -> None:
        """With `kicks`, hand-backs are off and the test is twice as long, so that every car gets a kick."""
        track = like.scene.track
        self._kicks = kicks
        self._judged_m = 2 * TRIAL_M if kicks else TRIAL_M
        cars = 1 if like.car.small else CARS  # one picture of a room takes as long to draw as CARS pictures of a road
        scene = Scene((road,), like.scene.seed, Stream.VERDICT, range(cars), [CLEAR, *like.scene.conditions], track)
        self.world = World(scene, like.held_speed, like.delay_s, like.car)
        self._starts = np.arange(cars) / cars * scene.roadmap.tracks[0].length * bool(track)
        self._steps: deque[Array] = deque()
        self.restart()

    def restart(self) -> None:
        """Forget the driving so far, in order to test a different network."""
        self.world.put_back(np.ones(len(self._starts), bool), self._starts)
        self._steps.clear()
        self._sums = np.zeros(3)  # metres, interventions, metres handed back
        self._clean_m = 0.0  # driven since the last fault
        self._left_m = 0.0  # still to drive with the latest weights
        self._excess_handed_back_m = 0.0  # handed back recently, beyond the share that is allowed
        self._arbiter: Arbiter | None = None

    def offer(self, pilot: Pilot) -> None:
        """Give the wheel to newer weights. The test then runs until they have driven the whole judged distance."""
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
        step = np.array([gained.sum(), tick.put_back.sum(), gained[tick.handed_back].sum()])
        self._steps.append(step)
        self._sums += step
        while self._sums[0] - self._steps[0][0] >= self._judged_m:
            self._sums -= self._steps.popleft()
        self._clean_m += step[0]
        self._excess_handed_back_m = max(self._excess_handed_back_m + step[2] - MAX_HANDED_BACK * step[0], 0)
        if step[1] or self._excess_handed_back_m > MAX_HANDED_BACK * self._judged_m:
            self._clean_m = self._excess_handed_back_m = 0.0
        self._left_m -= step[0]

    @property
    def ready(self) -> bool:
        return bool(self._clean_m >= self._judged_m)

    @property
    def promising(self) -> bool:
        """Whether the network may be about to pass, in which case the test is worth running faster."""
        return not self.ready and self._clean_m > PROMISING_M

    @property
    def progress(self) -> float:
        """How near the network is to `ready`, from 0 to 1."""
        return 1.0 if self.ready else min(self._clean_m / self._judged_m, 0.97)

    @property
    def verdict(self) -> str:
        metres, interventions, handed_back = self._sums
        if not metres:
            return "not yet tested"
        distance = f"{metres / self.world.car.scale:.0f} m" if self.world.car.small else f"{metres / 1000:.1f} km"
        if self.ready:
            return f"{distance} with no fault"
        if interventions:
            return f"strayed {'once' if interventions == 1 else f'{interventions:.0f} times'} in {distance}"
        if handed_back > MAX_HANDED_BACK * metres:
            return f"too unsure to drive {handed_back / metres:.0%} of {distance}"
        return f"{distance} with no fault so far"
