"""How well the default networks drive: the figures under "Driving" in docs/results.md.

python benchmarks/driving.py [SECTION...] [--seeds 201 202]
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import alvinn
from alvinn import Arbiter, Pilot
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.session import Session
from alvinn.data.recorder import Tape
from alvinn.simulation.record import header_of, record_scripted, teaching_world
from alvinn.training.lesson import make_lesson
from alvinn.training.live.learner import WORK_PER_FRAME, learn_live
from sim.camera import RATE_HZ
from sim.defaults import CLEAR, CONDITIONS, HARD, ROADS
from sim.measures import Report
from sim.scene import Scene, Stream
from sim.track import straight_track
from sim.world import World

Rows = Iterator[tuple[str, Report]]


@cache
def taught(seed: int, driver: str, conditions: str = CLEAR) -> dict[str, Pilot]:
    return {road: alvinn.train(alvinn.record(road, driver, seed=seed, conditions=conditions), seed) for road in ROADS}


def arbiter(seed: int, driver: str, conditions: str = CLEAR, without: str = "") -> Arbiter:
    return Arbiter([pilot for road, pilot in taught(seed, driver, conditions).items() if road != without])


def drive(policy: object, roads: object, km: float, seed: int, **options: object) -> Report:
    return alvinn.evaluate(policy, roads, km, seed=seed, jobs=1, **options)


def own_road(seed: int) -> Rows:
    for road in ROADS:
        yield f"{road}: taught by expert", drive(taught(seed, "expert")[road], road, 10, seed)
        yield f"{road}: the same, with kicks", drive(taught(seed, "expert")[road], road, 10, seed, kicks=True)
        yield f"{road}: taught by novice", drive(taught(seed, "novice")[road], road, 10, seed)
        for driver in ("novice", "straight"):
            yield f"{road}: the {driver} driver", drive(driver, road, 10, seed)


def route(seed: int) -> Rows:
    for driver in ("expert", "novice"):
        yield f"arbiter, taught by {driver}", drive(arbiter(seed, driver), ROADS, 20, seed)
    for road, pilot in taught(seed, "expert").items():
        yield f"{road} alone, no hand-backs", drive(Arbiter([pilot], hand_backs=False), ROADS, 20, seed)


def weather(seed: int) -> Rows:
    for driver in ("expert", "novice"):
        for name in CONDITIONS:
            yield f"{name}, taught by {driver}", drive(arbiter(seed, driver), ROADS, 10, seed, conditions=name)


def left_out(seed: int) -> Rows:
    for driver in ("expert", "novice"):
        for road in ROADS:
            yield f"{road} without its network, {driver}", drive(arbiter(seed, driver, without=road), road, 10, seed)


def fast(seed: int) -> Rows:
    for driver in ("expert", "novice"):
        pilot = alvinn.train(alvinn.record("highway", driver, seed=seed, speed=25), seed)
        yield f"highway at 25 m/s, taught by {driver}", drive(pilot, "highway", 50, seed, speed=25)


def rival(seed: int) -> Rows:
    """One network with the five networks' hidden units, lessons and number of views."""
    for conditions, km in ((CLEAR, 20), (HARD, 100)):
        lessons = [alvinn.record(road, "novice", seed=seed, conditions=conditions) for road in ROADS]
        five = arbiter(seed, "novice", conditions).pilots
        views = sum(pilot.history.curve[-1, 0] for pilot in five)
        hidden = sum(pilot.network.sizes[1] for pilot in five)
        one = alvinn.train(lessons, seed, hidden=hidden, epochs=round(views / 0.9 / sum(map(len, lessons))))
        for name, pilots in (("one network", [one]), ("arbiter", five)):
            report = drive(Arbiter(pilots, hand_backs=False), ROADS, km, seed, conditions=conditions)
            yield f"{conditions}: {name}, no hand-backs", report


def live(seed: int) -> Rows:
    for road in ROADS:
        lesson = alvinn.record(road, "novice", 60, seed)
        for seconds in (8, 12, 20, 60):
            yield (
                f"{road}: {seconds} s",
                drive(learn_live(make_lesson([lesson[: seconds * RATE_HZ]]), seed), road, 5, seed),
            )
        world = World(Scene(road, seed, Stream.TEACHING, track=straight_track()))
        record_scripted(world, "novice", 60 * RATE_HZ, straight := Tape(header_of(world)))
        yield (
            f"{road}: 60 s, then 60 s straight",
            drive(learn_live(make_lesson([lesson, straight.recording()]), seed), road, 5, seed),
        )


def takeovers(seed: int) -> Rows:
    """For a minute, the scripted novice takes the wheel for 6 s whenever the car is handed back or 0.7 m off."""
    pilot = taught(seed, "novice")["dirt"]
    for road in ("highway", "snow"):
        yield f"dirt on {road}, before, no hand-backs", drive(Arbiter([pilot], hand_backs=False), road, 5, seed)
        garage, count, held_until = Garage(Preferences(), [Saved("dirt", pilot)]), 0, 0
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            session = Session(teaching_world(road, seed), Path(folder, "a.drive"), garage, teacher="novice")
            session.hand_over()
            for tick in range(60 * RATE_HZ):
                if tick >= held_until and (session.decision.hand_back[0] or abs(session.world.offset[0]) > 0.7):
                    count, held_until = count + 1, tick + 6 * RATE_HZ
                session.touched = tick < held_until
                session.tick()
                for _ in range(WORK_PER_FRAME):
                    session.work()
            session.close()
        print(f"Seed {seed}, {road}: {count} takeovers")
        yield f"dirt on {road}, after", drive(Arbiter(garage.pilots()), road, 5, seed)


SECTIONS = {f.__name__: f for f in (own_road, route, weather, left_out, fast, rival, live, takeovers)}


def measure(seed: int, sections: list[str]) -> dict[tuple[str, str], Report]:
    return {(section, name): report for section in sections for name, report in SECTIONS[section](seed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=", ".join(SECTIONS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[201, 202])
    options = parser.parse_args()
    runs = Parallel(-1, backend="multiprocessing")(delayed(measure)(seed, options.sections) for seed in options.seeds)
    columns = {"interventions": "d", "mean_offset_m": ".3f", "autonomy": ".4f", "handback_share": ".4f"}
    columns["right_network_share"] = ".4f"
    print("section | test | km | " + " | ".join(columns) + f"   (seeds {options.seeds})")
    for key, first in runs[0].items():
        cells = (
            ", ".join("-" if (value := getattr(run[key], name)) is None else f"{value:{form}}" for run in runs)
            for name, form in columns.items()
        )
        print(" | ".join([*key, f"{first.km:.0f}", *cells]))


if __name__ == "__main__":
    main()
