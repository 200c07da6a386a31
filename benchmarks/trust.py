"""Is it ever confidently wrong? Bad weather, strange roads, cars and cameras, and what its confidence is worth.

python benchmarks/trust.py [SECTION...] [--lessons 201 202 203] [--seeds 10] [--km 100] [--plot FILE]

Each lesson is two minutes of `novice` on each road type, and is tested on `--seeds` seeds of its own.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from cameras import FAULTS, MILD, Change, filmed
from joblib import Parallel, delayed
from scipy.stats import rankdata

import alvinn
from alvinn import Arbiter, Pilot
from alvinn.evaluation.closed_loop import Course
from alvinn.reports.figures import as_png, new_figure
from alvinn.simulation.adapters import ArbiterDriver
from sim.camera import RATE_HZ
from sim.defaults import CLEAR, HARD, ROADS
from sim.drivers import Command, Expert
from sim.loop import Drive
from sim.measures import Report, log_drive
from sim.road import load_road, load_roads, parse_road
from sim.scene import Scene
from sim.world import World

WRONG = 0.3
EDGES = np.array([0, 0.3, 0.5, 0.7, 0.85, 0.95, 0.98, 1])
Rows = Iterator[tuple[str, Report]]


@cache
def taught(folder: Path, lesson: int, conditions: str) -> list[Pilot]:
    """The processes share them through `folder`."""
    paths = {road: folder / f"{lesson}-{conditions}-{road}.npz" for road in ROADS}
    for road, path in paths.items():
        if not path.exists():
            alvinn.train(alvinn.record(road, "novice", seed=lesson, conditions=conditions), lesson).save(path)
    return list(map(alvinn.load_pilot, paths.values()))


def prepare(folder: Path, lesson: int, conditions: str) -> None:
    taught(folder, lesson, conditions)


def mirrored_two_lane() -> object:
    toml = (
        load_road("two-lane").toml.replace("left_m = -5.5", "left_m = -2.1").replace("right_m = 2.1", "right_m = 5.5")
    )
    return parse_road("left", toml.replace("at_m = ", "at_m = -").replace("--", ""))


class Adapter(ArbiterDriver):
    """Through another camera. It notes what the expert would have steered, and tells the arbiter none of it."""

    def __init__(self, arbiter: Arbiter, change: Change | None = None) -> None:
        self.arbiter, self.change, self.errors = arbiter, change, []

    def command(self, world: World) -> Command:
        decisions = self.arbiter.steer_batch(filmed(self.change, world.frames) if self.change else world.frames)
        self.errors.append(decisions.steering - Expert().command(world).steering)
        return Command(decisions.steering, decisions.hand_back, decisions.network, decisions.confidence)


def drive(pilots: list[Pilot], seeds: list[int], change: Change | None, conditions: str, ticks: int) -> tuple:
    driver, world = (
        Adapter(Arbiter(pilots), change),
        World(Scene(ROADS, seeds, episodes=range(len(seeds)), conditions=conditions)),
    )
    return log_drive(Drive(world, driver), ticks), np.array(driver.errors), world.scene


def miswired(arbiter: Arbiter, world: World, fault: str | None, ticks: int) -> np.ndarray:
    """(ticks, cars): where it hands back, with a `mirror` before the camera or a `servo` that is wired backwards."""

    class Driver:
        def command(self, world: World) -> Command:
            decisions = arbiter.steer_batch(world.frames[:, :, ::-1] if fault == "mirror" else world.frames)
            return Command(decisions.steering * (-1 if fault == "servo" else 1), decisions.hand_back)

    loop = Drive(world, Driver())
    return np.array([loop.tick().command.hand_back for _ in range(ticks)])


def wiring(taught: Callable, seeds: list[int]) -> dict[str, np.ndarray]:
    """The second of each car's first hand-back, and whether it is handed back after 20 s."""
    found = {}
    for fault in ("mirror", "servo"):
        worlds = (World(Scene(road, seeds, episodes=range(len(seeds)))) for road in ROADS)
        log = np.hstack([miswired(Arbiter(taught(HARD)), world, fault, 20 * RATE_HZ) for world in worlds])
        found[fault] = np.array([np.where(log.any(axis=0), log.argmax(axis=0) / RATE_HZ, np.inf), log[-1]])
    return found


def company(taught: Callable, seeds: list[int]) -> list[str]:
    """Interventions of all five networks in 150 km of each road; and if that is over two, of the road's own alone."""
    found = []
    for road, own in zip(ROADS, pilots := taught(HARD), strict=True):
        together = spread(pilots, [road], seeds, 15).interventions
        alone = f" (alone {spread([own], [road], seeds, 15).interventions})" if together > 2 else ""
        found.append(f"{road} {together}{alone}")
    return found


def unknown(taught: Callable, seeds: list[int], km: float) -> Rows:
    for road in ROADS:
        yield f"{road}, without its network", spread([p for p in taught(HARD) if p.road != road], [road], seeds, 1)


def spread(pilots: list[Pilot], roads: list[str], seeds: list[int], km: float) -> Report:
    """So far under `hard` for each seed. A batch of cars draws on its first seed's textures, so each has its own."""
    courses = (Course(load_roads(roads), km, seed, conditions=HARD, episode_km=0.4 * len(roads)) for seed in seeds)
    return Report.total(each.drive(Arbiter(pilots), np.arange(each.episodes), False)[0] for each in courses)


def hard(taught: Callable, seeds: list[int], km: float) -> Rows:
    yield "taught under hard", spread(taught(HARD), ROADS, seeds, km)


def clear_taught(taught: Callable, seeds: list[int], km: float) -> Rows:
    yield "taught in clear", spread(taught(CLEAR), ROADS, seeds, km)


def untold(taught: Callable, seeds: list[int], km: float) -> Rows:
    dirt, _, two_lane, *_ = pilots = taught(CLEAR)
    tests = {
        "two-lane on its mirror image": ([two_lane], [mirrored_two_lane()], {}),
        "two-lane at 30 m/s": ([two_lane], "two-lane", {"speed": 30}),
        "two-lane at 40 m/s": ([two_lane], "two-lane", {"speed": 40}),
        "dirt at 30 m/s": ([dirt], "dirt", {"speed": 30}),
        "all five, 0.2 s late": (pilots, ROADS, {"delay_s": 0.2}),
    }
    for name, (some, roads, options) in tests.items():
        for seed in seeds:
            yield name, alvinn.evaluate(Arbiter(some), roads, 1, seed=seed, jobs=1, **options)


def cameras(taught: Callable, seeds: list[int], km: float) -> Rows:
    for kind, changes in (("mild", MILD), ("fault", FAULTS)):
        for name, change in changes.items():
            log, _, scene = drive(taught(CLEAR), seeds, change, CLEAR, 1250)
            yield f"{kind}: {name}", Report.of(log, scene, ROADS)


def judged(taught: Callable, seeds: list[int]) -> list[tuple]:
    """The network, confidence and error of each frame: on its own roads, and with each network left out in turn."""
    pilots, runs = taught(HARD), []
    for some in (pilots, *([each for each in pilots if each is not other] for other in pilots)):
        log, errors, _ = drive(some, seeds * (3 if some is pilots else 1), None, HARD, 1250)
        runs.append((log["network"].ravel(), log["confidence"].ravel(), np.abs(errors).ravel() > WRONG))
    return runs


def area_under_roc(confidence: np.ndarray, wrong: np.ndarray) -> float:
    count = wrong.sum()
    return (rankdata(-confidence)[wrong].sum() - count * (count + 1) / 2) / count / (len(wrong) - count)


def show_confidence(lessons: list[list[tuple]], plot: Path | None) -> None:
    network, confidence, wrong = map(np.concatenate, zip(*(runs[0] for runs in lessons), strict=True))
    _, *with_unknown = map(np.concatenate, zip(*(run for runs in lessons for run in runs), strict=True))
    print(
        f"Area under the ROC curve: {area_under_roc(confidence, wrong):.3f} on its own roads, "
        f"{area_under_roc(*with_unknown):.3f} with unknown ones added"
    )
    figure, (roc, worth) = new_figure(1, 2, (9, 3.6))
    worth.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for index, road in enumerate(ROADS):
        sure, bad = confidence[network == index], wrong[network == index]
        order, bins = bad[np.argsort(sure)], np.digitize(sure, EDGES[1:-1])
        roc.plot(
            np.cumsum(~order) / (~order).sum(),
            np.cumsum(order) / order.sum(),
            label=f"{road} {area_under_roc(sure, bad):.2f}",
        )
        points = [
            (sure[bins == n].mean(), 1 - bad[bins == n].mean()) for n in np.unique(bins) if (bins == n).sum() > 30
        ]
        worth.plot(*zip(*points, strict=True), "o-", markersize=3)
        near = np.abs(sure - 0.9) < 0.03
        print(f"{road}: area {area_under_roc(sure, bad):.3f}; at 0.9, right in {1 - bad[near].mean():.3f}")
    roc.set(xlabel="share of right frames doubted", ylabel="share of wrong frames doubted")
    roc.legend(title="area", frameon=False)
    worth.set(xlabel="confidence", ylabel=f"share of frames steered within {WRONG}")
    if plot:
        plot.write_bytes(as_png(figure))


SECTIONS = {f.__name__: f for f in (hard, unknown, clear_taught, untold, cameras)}
OTHERS = {"company": company, "wiring": wiring, "confidence": judged}


def measure(section: str, folder: Path, lesson: int, seeds: list[int], km: float) -> list:
    pilots = partial(taught, folder, lesson)
    if section in OTHERS:
        return OTHERS[section](pilots, seeds)
    return list(SECTIONS[section](pilots, seeds, km))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[*SECTIONS, *OTHERS])
    parser.add_argument("--lessons", type=int, nargs="+", default=[201, 202, 203])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--km", type=float, default=100, help="for each seed, under hard")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the models, so that another run need not train them")
    options = parser.parse_args()
    seeds = {lesson: [100 * lesson + n for n in range(options.seeds)] for lesson in options.lessons}
    with tempfile.TemporaryDirectory() as scratch, Parallel(-1, backend="multiprocessing", batch_size=1) as parallel:
        needed = {CLEAR if section in ("clear_taught", "untold", "cameras") else HARD for section in options.sections}
        folder = options.keep or Path(scratch)
        parallel(delayed(prepare)(folder, lesson, each) for lesson in seeds for each in needed)
        for section in options.sections:
            runs = parallel(delayed(measure)(section, folder, *part, options.km) for part in seeds.items())
            if section == "confidence":
                show_confidence(runs, options.plot)
                continue
            if section == "company":
                print(*(f"lesson {n}: {', '.join(run)}" for n, run in zip(seeds, runs, strict=True)), sep="\n")
                continue
            if section == "wiring":
                for fault in runs[0]:
                    first, stays = np.hstack([run[fault] for run in runs])
                    print(
                        f"{fault}: {np.mean(first <= 3):.0%} of {len(first)} handed back within 3 s, "
                        f"median {np.median(first):.1f} s; {stays.mean():.0%} still are after 20 s"
                    )
                continue
            for name in dict.fromkeys(name for name, _ in runs[0]):
                each = [Report.total(report for other, report in run if other == name) for run in runs]
                total = Report.total(each)
                print(
                    f"{name}: {total.interventions} {[report.interventions for report in each]} in {total.km:.0f} km, "
                    f"{total.handback_share:.2%} handed back, right network {total.right_network_share or 0:.4f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
