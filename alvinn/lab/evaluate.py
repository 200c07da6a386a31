"""Closed-loop driving tests on unseen tracks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.lab.jobs import spread
from alvinn.lab.policies import ArbiterSeat, Factory, Policy, drives_many, seat
from alvinn.lab.roads import taught_on
from alvinn.pilot.arbiter import Arbiter, most_confident
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.conditions import parse_conditions
from sim.defaults import CLEAR, MAX_DELAY_S, MAX_SEED, SPEED, SPEED_RANGE, TEST_KM
from sim.errors import check_range
from sim.loop import Drive
from sim.measures import Report, log_drive
from sim.road import Road, Roads, load_roads
from sim.scene import Scene, Stream
from sim.world import World

EPISODE_KM = 2.0
MAX_KM = 100_000
MAX_CARS = 64  # stepped together: more are no faster
_FEW = 8  # episodes that take less time than starting a second process


class Episode(NamedTuple):
    """One episode, frame by frame."""

    course: "Course"
    number: int
    log: Array  # see sim.measures.LOG_COLUMNS
    road: Array  # the name of the road type under the car
    network: Array  # the name of the network that steers, or ""


@dataclass(frozen=True)
class Course:
    """What is driven. Episodes are grouped by the distance alone, so no result depends on the job count."""

    roads: tuple[Road, ...]
    km: float = TEST_KM
    seed: int = 0
    speed: float = SPEED
    conditions: str | Sequence[str] = CLEAR
    kicks: bool = False
    stream: Stream = Stream.TESTING
    episode_km: float = EPISODE_KM
    delay_s: float = 0.0  # of the car; the policy is not told

    def __post_init__(self) -> None:
        check_range("km", self.km, 0.01, MAX_KM)
        check_range("seed", self.seed, 0, MAX_SEED, whole=True)
        check_range("speed", self.speed, *SPEED_RANGE)
        check_range("delay", self.delay_s, 0, MAX_DELAY_S)
        parse_conditions(self.conditions)

    @property
    def episodes(self) -> int:
        return math.ceil(self.km / self.episode_km)

    def groups(self, together: bool) -> list[Array]:
        count = 1 if self.episodes <= _FEW else 2 * math.ceil(self.episodes / (2 * MAX_CARS))
        return np.array_split(np.arange(self.episodes), count if together else self.episodes)

    def drive(self, policy: Policy, episodes: Array, traced: bool) -> tuple[Report, list[Episode]]:
        world = World(
            Scene(self.roads, self.seed, self.stream, episodes.tolist(), self.conditions), self.speed, self.delay_s
        )
        driver = seat(policy, world)
        arbiter = driver.arbiter if isinstance(driver, ArbiterSeat) else None
        ticks = math.ceil(round(self.km / self.episodes * 1000 / self.speed * RATE_HZ, 6))
        with threadpool_limits(1):
            log = log_drive(Drive(world, driver, kicks=self.kicks), ticks)
        report = Report.of(log, world.scene, taught_on(arbiter.pilots, self.roads) if arbiter else ())
        roads = np.array([road.name for road in self.roads], object)
        networks = np.array([*(arbiter.names if arbiter else ()), ""], object)
        return report, [
            Episode(
                self,
                number,
                car,
                roads[world.terrain.kind[car["sample"]]],
                networks[np.where(car["handed_back"], -1, car["network"])],
            )
            for number, car in zip(episodes.tolist(), log.T, strict=True)
            if traced
        ]

    def run(
        self,
        policy: Policy,
        jobs: int | None = None,
        trace: Callable[[Episode], None] | None = None,
        progress: Callable[[float], None] = lambda km: None,
    ) -> Report:
        """`trace` is given every episode in order, and `progress` each distance as it is finished."""
        ours = drives_many(policy) and (not isinstance(policy, Arbiter) or policy.rule is most_confident)
        if jobs is None and not (ours or isinstance(policy, Factory)):
            jobs = 1  # someone else's object is not copied into other processes unasked
        tasks = [(policy, group, trace is not None) for group in self.groups(drives_many(policy))]
        reports = []
        for report, episodes in spread(self.drive, tasks, jobs):
            for episode in episodes if trace else ():
                trace(episode)  # type: ignore[misc]
            progress(report.km)
            reports.append(report)
        return Report.total(reports)


def evaluate(
    policy: Policy,
    roads: Roads,
    km: float = TEST_KM,
    *,
    seed: int = 0,
    speed: float = SPEED,
    conditions: str | Sequence[str] = CLEAR,
    kicks: bool = False,
    delay_s: float = 0.0,
    jobs: int | None = None,
    trace: Callable[[Episode], None] | None = None,
) -> Report:
    """Drive `km` of distinct road with a pilot, an arbiter, a scripted driver's name, or anything with `.steer`."""
    return Course(load_roads(roads), km, seed, speed, conditions, kicks, delay_s=delay_s).run(policy, jobs, trace)
