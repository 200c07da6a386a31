"""Closed-loop driving tests on unseen tracks: the policy steers, so its own mistakes change what it sees next."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.files import PathLike
from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot, load_pilot
from alvinn.driving.selection import most_confident
from alvinn.evaluation.jobs import in_parallel
from alvinn.simulation.adapters import ArbiterDriver, Factory, Policy, as_driver, drives_many
from alvinn.simulation.venue import taught_on, venue_for
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.car import VAN, Car
from sim.circuits.building import TrackLike
from sim.conditions import parse_conditions
from sim.defaults import CLEAR, MAX_DELAY_S, MAX_SEED, TEST_KM
from sim.errors import check_range
from sim.laps import Lap
from sim.loop import Drive
from sim.measures import Report, laps_in, log_drive
from sim.road import Road, Roads
from sim.scene import Scene, Stream
from sim.track import Track
from sim.world import World, check_setup

EPISODE_KM = 2.0
MAX_KM = 100_000
MAX_LAPS = 100
MAX_RACE_HOURS = 100  # simulated time; a log this long takes about 200 MB
MAX_CARS = 256  # cars that are stepped together; a larger group is hardly faster, and each car takes about 1 MB
ROOM_SHORTER = 50  # a lap in a room is this many times shorter than one on the open road, so a test is shorter too
_FEW_EPISODES = 8  # driving this many takes less time than starting a second process


def in_proportion(km: float, car: Car) -> float:
    """A test distance to suit the car: `km` itself, or much less for a small car in a room."""
    return km / ROOM_SHORTER if car.small else km


class Episode(NamedTuple):
    """One episode, frame by frame."""

    course: "Course"
    number: int
    log: Array  # see sim.measures.LOG_COLUMNS
    road: Array  # the name of the road type under the car
    network: Array  # the name of the network that steers, or ""
    track: Track
    laps: list[Lap]


@dataclass(frozen=True)
class Course:
    """The settings of a test drive: where, how far, in which car and in what conditions.

    The distance is split into episodes. The number of jobs has no effect on how the episodes are grouped, so it never
    changes a result.
    """

    roads: tuple[Road, ...]
    km: float = TEST_KM
    seed: int = 0
    speed: float | None = None  # if given, the car holds this speed whatever the policy asks for
    conditions: str | Sequence[str] = CLEAR
    kicks: bool = False
    stream: Stream = Stream.TESTING
    episode_km: float = EPISODE_KM
    delay_s: float = 0.0  # how late the car acts on its steering; the policy is not told
    car: Car = VAN
    track: Track | None = None  # if given, each episode starts on this track where the one before it ends
    laps: int | None = None  # if given, this replaces `km`, and there is one episode from the start line

    def __post_init__(self) -> None:
        check_range("km", self.km, 0.01, MAX_KM)
        check_range("seed", self.seed, 0, MAX_SEED, whole=True)
        check_range("laps", 1 if self.laps is None else self.laps, 1, MAX_LAPS, whole=True)
        check_setup(self.car, self.roads[0], self.speed, self.track)
        if self.laps and self.track and self.speed:
            hours = round(self.laps * self.track.length / self.car.scale / self.speed / 3600)
            check_range("the hours that these laps would take", hours, 0, MAX_RACE_HOURS)
        check_range("delay", self.delay_s, 0, MAX_DELAY_S)
        parse_conditions(self.conditions)

    @property
    def episodes(self) -> int:
        return 1 if self.laps else math.ceil(self.km / in_proportion(self.episode_km, self.car))

    def groups(self, together: bool) -> list[Array]:
        """The episode numbers for each task. Unless cars can be driven `together`, each episode is its own task."""
        count = 1 if self.episodes <= _FEW_EPISODES else 2 * math.ceil(self.episodes / (2 * MAX_CARS))
        return np.array_split(np.arange(self.episodes), count if together else self.episodes)

    def drive(self, policy: Policy, episodes: Array, traced: bool) -> tuple[Report, list[Episode]]:
        """Drive these episodes side by side, with one car each. The list that is returned is empty unless `traced`."""
        scene = Scene(self.roads, self.seed, self.stream, episodes.tolist(), self.conditions, self.track)
        world = World(scene, self.speed, self.delay_s, self.car)
        tracks = scene.roadmap.tracks
        metres = self.laps * tracks[0].length if self.laps else self.km / self.episodes * 1000 * scene.scale
        if self.track:
            world.put_back(np.ones(len(scene), bool), episodes * metres % self.track.length)
        driver = as_driver(policy, world)
        arbiter = driver.arbiter if isinstance(driver, ArbiterDriver) else None
        by_distance = self.laps or world.pedals  # otherwise the number of ticks is known in advance
        ticks = math.ceil(round((MAX_RACE_HOURS * 3600 if by_distance else metres / world.cars.speed[0]) * RATE_HZ, 6))
        with threadpool_limits(1):
            log = log_drive(Drive(world, driver, kicks=self.kicks), ticks, metres if by_distance else np.inf)
        report = Report.of(log, scene, taught_on(arbiter.pilots, self.roads) if arbiter else ())
        laps = laps_in(log[:, 0], tracks[0].length) if self.laps else []
        roads = np.array([road.name for road in self.roads], object)
        networks = np.array([*(arbiter.names if arbiter else ()), ""], object)
        clean = [lap.seconds for lap in laps if lap.clean]
        remaining_m = metres - (log["gained"] * ~log["finished"]).sum(axis=0)
        report = replace(
            report,
            laps=len(laps),
            clean_laps=len(clean),
            lap_seconds_sum=sum(lap.seconds for lap in laps),
            best_lap_seconds=min(clean, default=None),
            unfinished_km=float(remaining_m[remaining_m > 0.01].sum()) / 1000 / scene.scale if by_distance else 0.0,
        )
        return report, [
            Episode(
                self,
                number,
                car,
                roads[world.roadmap.kind[car["sample"]]],
                networks[np.where(car["handed_back"], -1, car["network"])],
                track,
                laps,
            )
            for number, car, track in zip(
                episodes.tolist(), (each[~each["finished"]] for each in log.T), tracks, strict=True
            )
            if traced
        ]

    def run(
        self,
        policy: Policy,
        jobs: int | None = None,
        trace: Callable[[Episode], None] | None = None,
        progress: Callable[[float], None] = lambda km: None,
    ) -> Report:
        """Drive the whole course.

        `trace` is called with every episode, in order. `progress` is called with the kilometres of each group of
        episodes as it finishes.
        """
        built_in = drives_many(policy) and (not isinstance(policy, Arbiter) or policy.rule is most_confident)
        if jobs is None and not (built_in or isinstance(policy, Factory)):
            jobs = 1  # a user's own object is copied into other processes only if the user asks for jobs
        tasks = [(policy, group, trace is not None) for group in self.groups(drives_many(policy))]
        reports = []
        for report, episodes in in_parallel(self.drive, tasks, jobs):
            for episode in episodes if trace else ():
                trace(episode)  # type: ignore[misc]
            progress(report.km)
            reports.append(report)
        return Report.total(reports)


def drive_for(arbiter: Arbiter, world: World, ticks: int) -> Report:
    log = log_drive(Drive(world, ArbiterDriver(arbiter)), ticks)
    return Report.of(log, world.scene, taught_on(arbiter.pilots, world.scene.roads))


def evaluate(
    policy: Policy | PathLike,
    roads: Roads | None = None,
    km: float | None = None,
    *,
    seed: int = 0,
    speed: float | None = None,
    conditions: str | Sequence[str] = CLEAR,
    kicks: bool = False,
    delay_s: float = 0.0,
    car: PathLike | Car | None = None,
    track: TrackLike | None = None,
    laps: int | None = None,
    jobs: int | None = None,
    trace: Callable[[Episode], None] | None = None,
) -> Report:
    """Drive `km`, or `laps`, with a pilot or its file, an arbiter, a scripted driver, or anything with `.steer`."""
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and policy.lower().endswith(".npz")):
        policy = load_pilot(policy)
    pilots = policy.pilots if isinstance(policy, Arbiter) else [policy] if isinstance(policy, Pilot) else []
    venue = venue_for(pilots, roads, car, track, seed=seed)
    km = in_proportion(TEST_KM, venue.car) if km is None else km
    venue.warn(pilots)
    course = Course(
        venue.roads, km, seed, speed, conditions, kicks, delay_s=delay_s, car=venue.car, track=venue.track, laps=laps
    )
    return course.run(policy, jobs, trace)
