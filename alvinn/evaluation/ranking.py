"""Ranks many models by driving each one alone on the same tracks."""

import csv
import io
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot, load_pilot
from alvinn.evaluation.closed_loop import MAX_CARS, Course
from alvinn.evaluation.jobs import in_parallel
from alvinn.reports.html import page, table, tag
from alvinn.simulation.venue import car_of, road_of
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.errors import InputError
from sim.laps import lap_time
from sim.measures import INTERVENTION_S, Report
from sim.road import MAX_ROUTE_TYPES
from sim.text import spreadsheet_safe

BLOCK_KM = 0.5  # failures come in clusters, so the bootstrap resamples whole blocks of road
FEWEST_BLOCKS = 6  # fewer blocks give no reliable interval
RESAMPLES = 1000
METHOD = (
    "Ranked by autonomy, then by mean offset. The ranges are 95% intervals, from resampling stretches of the road "
    "and from Garwood's interval for counts. Where ranks overlap, the test was too short to tell the models apart."
)
RACE_METHOD = (
    "Ranked by the best clean lap, on average over any seeds and conditions. Models with no clean lap follow, by "
    "autonomy. The ranges are 95% intervals."
)


class Entry(NamedTuple):
    """One model's result. `ranks`, `autonomy` and `offset_m` are 95% intervals."""

    name: str
    file: str
    report: Report
    ranks: tuple[int, int] | None  # None in a race, since one lap time has no interval
    autonomy: tuple[float, float] | None
    offset_m: tuple[float, float] | None
    lap_seconds: float | None = None  # the time of the best clean lap, averaged over the courses

    def as_dict(self) -> dict[str, Any]:
        intervals = {"rank_ci": self.ranks, "autonomy_ci": self.autonomy, "mean_offset_m_ci": self.offset_m}
        lap = {"best_lap_seconds": self.lap_seconds}
        return {"name": self.name, "file": self.file, **self.report.as_dict(), **intervals} | lap

    def cells(self, rank: int) -> dict[str, str]:
        """This model's row of the table, by column title."""

        def with_interval(value: float | None, interval: tuple[float, float] | None, digits: int) -> str:
            said = "-" if value is None else f"{value:.{digits}f}"
            return said + (" ({:.{d}f} to {:.{d}f})".format(*interval, d=digits) if interval else "")

        report = self.report
        return {
            "rank": with_interval(rank, self.ranks, 0),
            "name": self.name,
            "autonomy": with_interval(report.autonomy, self.autonomy, 3),
            "offset m": with_interval(report.mean_offset_m, self.offset_m, 3),
            "interventions per 100 km": with_interval(
                report.interventions_per_100km, report.interventions_per_100km_ci, 0
            ),
            "handed back": f"{report.handback_share:.1%}",
            **({"best clean lap": lap_time(self.lap_seconds)} if self.lap_seconds else {}),
            "file": self.file,
        }


def open_models(paths: Sequence[Path]) -> tuple[dict[Path, Pilot], list[str]]:
    """Return the models that can be opened, and a message for each one that cannot."""
    pilots, problems = {}, []
    for path in dict.fromkeys(paths):
        try:
            pilot = load_pilot(path)
            # These raise an error if the road or the car that the model describes is not valid.
            road_of(pilot)
            car_of(pilot)
            pilots[path] = pilot
        except (InputError, OSError) as error:
            problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    if not pilots:
        raise InputError(f"no model could be opened: {problems[0]}")
    return pilots, problems


def typical(pilots: Sequence[Pilot]) -> list[Pilot]:
    """The pilots that were taught in the commonest car, on that car's commonest road.

    The order of `pilots` has no effect. If cars tie, the fastest is taken, because a slower one would hold the other
    models back. If roads tie, they are all taken, and together they make a route.
    """
    simulated = sorted(filter(road_of, pilots), key=lambda pilot: (pilot.road, pilot.history.notes.road_toml))
    cars = Counter(map(car_of, simulated))
    car = max(cars, key=lambda car: (cars[car], car.pedals.top_speed if car.pedals else 0, repr(car)), default=None)
    roads = Counter(road_of(pilot) for pilot in simulated if car_of(pilot) == car)
    commonest = [road for road in roads if roads[road] == max(roads.values())][:MAX_ROUTE_TYPES]
    return [pilot for pilot in simulated if car_of(pilot) == car and road_of(pilot) in commonest]


def _block_sums(log: Array, metres: float, count: int) -> Array:
    """Cut an episode into `count` blocks of road, and return four sums for each: (4, count).

    The sums are all frames, the frames lost to interventions and hand-backs, the frames that the model steered, and the
    absolute offsets in the steered frames.
    """
    block = np.minimum(np.cumsum(log["gained"].clip(0)) / metres * count, count - 1).astype(int)
    steered = ~log["handed_back"]
    lost = log["intervention"] * INTERVENTION_S * RATE_HZ + ~steered
    columns = (np.ones(len(log)), lost, steered, np.abs(log["offset"]) * steered)
    return np.array([np.bincount(block, column, count) for column in columns])


def _drive(arbiter: Arbiter, courses: Sequence[Course]) -> tuple[Report, Array, float | None] | str:
    """Drive one model on every course.

    Returns the report, the sums for each block of road, and the lap time if this is a race. If the model cannot drive,
    returns the reason instead.
    """
    reports, blocks = [], []
    try:
        for course in courses:
            # Many short tracks side by side take half the time of a few long ones.
            short = replace(course, episode_km=min(BLOCK_KM * len(course.roads), course.episode_km))
            for group in np.array_split(np.arange(short.episodes), math.ceil(short.episodes / MAX_CARS)):
                report, episodes = short.drive(arbiter, group, True)
                reports.append(report)
                metres = (
                    course.laps * episodes[0].track.length
                    if course.laps
                    else course.km * 1000 * course.car.scale / short.episodes
                )
                blocks += [_block_sums(each.log, metres, max(round(metres / 1000 / BLOCK_KM), 1)) for each in episodes]
        laps = [report.best_lap_seconds or np.nan for report in reports]
        return Report.total(reports), np.hstack(blocks), float(np.mean(laps)) if np.isfinite(laps).all() else None
    except InputError as error:
        return str(error)


def _bootstrap(sums: Array) -> tuple[Array, Array, Array]:
    """The 95% intervals of rank, autonomy and offset, each (2, models), from `sums` of shape (models, 4, blocks).

    The blocks are resampled with replacement, and every model gets the same draws.
    """
    count = sums.shape[-1]
    rng = np.random.default_rng(0)
    totals = [sums @ np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)]
    frames, lost, steered, offset = np.transpose(totals, (2, 0, 1))
    autonomy = (1 - lost / np.maximum(frames, 1)).clip(0)
    offset = np.where(steered, offset / np.maximum(steered, 1), 1e9)  # a model that never steered comes last
    own, other = np.s_[:, :, None], np.s_[:, None]
    tied = autonomy[other] == autonomy[own]
    better = (autonomy[other] > autonomy[own]) | (tied & (offset[other] < offset[own]))
    best, worst = better.sum(axis=2) + 1, len(sums) - better.sum(axis=1)  # these ranks differ if there are ties
    best, worst, autonomy, offset = (
        np.quantile(each, [0.025, 0.975], axis=0, method="nearest") for each in (best, worst, autonomy, offset)
    )
    return np.array([best[0], worst[1]]), autonomy, offset


def _widened(report: Report, low: float, high: float) -> tuple[float, float]:
    """Widen the interval of autonomy to cover Garwood's interval for the number of interventions.

    Resampling alone would be too sure of a drive with no intervention, because no resample of that drive has one.
    """
    counts = np.multiply(report.interventions_per_100km_ci or (0, 0), report.policy_km / 100)
    most, least = (1 - report.handback_share - INTERVENTION_S * counts / report.seconds).clip(0).tolist()
    return min(low, least) * report.finished_share, max(high, most) * report.finished_share


def rank(
    pilots: dict[Path, Pilot],
    courses: Sequence[Course],
    delay_s: float,
    jobs: int | None,
    progress: Callable[[float], None],
) -> tuple[list[Entry], list[str]]:
    """Return the models' results, best first, and a message for each model that cannot drive."""
    tasks = [(Arbiter([pilot], delay_s=delay_s), courses) for pilot in pilots.values()]
    results = dict(zip(pilots, in_parallel(_drive, tasks, jobs, progress), strict=True))
    problems = [f"{path}: {result}" for path, result in results.items() if isinstance(result, str)]
    if not (driven := {path: result for path, result in results.items() if not isinstance(result, str)}):
        raise InputError(f"no model could drive: {problems[0]}")
    intervals = (each.T.tolist() for each in _bootstrap(np.array([sums for _, sums, _ in driven.values()])))
    entries = [
        Entry(
            pilots[path].name,
            str(path),
            report,
            tuple(ranks),
            _widened(report, *autonomy),
            tuple(offset) if offset[1] < 1e9 else None,
            lap_seconds,
        )
        for (path, (report, _, lap_seconds)), ranks, autonomy, offset in zip(driven.items(), *intervals, strict=True)
    ]
    if len(next(iter(driven.values()))[1].T) < FEWEST_BLOCKS:
        entries = [entry._replace(ranks=(1, len(entries)), autonomy=None, offset_m=None) for entry in entries]
    if courses[0].laps:
        entries = [entry._replace(ranks=None) for entry in entries]
    return sorted(entries, key=_sort_key), problems


def _sort_key(entry: Entry) -> tuple[float, float, float, str]:
    offset_m = entry.report.mean_offset_m
    return entry.lap_seconds or np.inf, -entry.report.autonomy, np.inf if offset_m is None else offset_m, entry.file


def rows_of(entries: Sequence[Entry]) -> tuple[list[str], list[list[str]]]:
    """The ranking as a table: its header and its rows."""
    rows = [entry.cells(place) for place, entry in enumerate(entries, 1)]
    header = max(map(list, rows), key=len)
    return header, [[row.get(title, "-") for title in header] for row in rows]


def as_csv(entries: Sequence[Entry]) -> bytes:
    """The ranking as CSV, with two columns for each interval. A byte-order mark tells Excel that the file is UTF-8."""
    rows = []
    for place, entry in enumerate(entries, 1):
        row: dict[str, Any] = {"rank": place}
        for key, value in entry.as_dict().items():
            if key.endswith("_ci"):
                row[f"{key[:-3]}_low"], row[f"{key[:-3]}_high"] = value or (None, None)
            else:
                row[key] = spreadsheet_safe(value) if isinstance(value, str) else value
        rows.append({key: round(value, 6) if isinstance(value, float) else value for key, value in row.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_page(entries: Sequence[Entry], where: str, remarks: Sequence[str]) -> bytes:
    return page(
        "Ranking", tag("p", where), table(*rows_of(entries)), *(tag("p", line) for line in remarks)
    ).html.encode()
