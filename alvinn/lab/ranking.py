"""Many models, each alone on the same tracks, in order of merit."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alvinn.lab.evaluate import Course, Episode
from alvinn.lab.html import page, table, tag
from alvinn.lab.jobs import spread
from alvinn.lab.roads import car_of, road_of
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.model_file import load_pilot
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.errors import InputError
from sim.laps import lap_time
from sim.measures import INTERVENTION_S, Report
from sim.text import spreadsheet_safe

BLOCKS = 5  # to an episode. Failures come in clusters, so it is whole blocks of road that are resampled
RESAMPLES = 1000
METHOD = (
    "Ranked by autonomy, then by mean offset. The ranges are 95% intervals, from resampling stretches of the road; "
    "interventions have Garwood's. Where ranks overlap, this distance cannot tell the models apart."
)


class Entry(NamedTuple):
    name: str
    file: str
    report: Report
    ranks: tuple[int, int]
    autonomy: tuple[float, float]
    offset_m: tuple[float, float] | None

    def as_dict(self) -> dict[str, Any]:
        intervals = {"rank_ci": self.ranks, "autonomy_ci": self.autonomy, "mean_offset_m_ci": self.offset_m}
        return {"name": self.name, "file": self.file, **self.report.as_dict(), **intervals}

    def cells(self, rank: int) -> dict[str, str]:
        def within(value: float | None, interval: tuple[float, float] | None, digits: int) -> str:
            return "{:.{d}f} ({:.{d}f} to {:.{d}f})".format(value, *interval, d=digits) if interval else "-"

        report = self.report
        return {
            "rank": within(rank, self.ranks, 0),
            "name": self.name,
            "autonomy": within(report.autonomy, self.autonomy, 3),
            "offset m": within(report.mean_offset_m, self.offset_m, 3),
            "interventions per 100 km": within(report.interventions_per_100km, report.interventions_per_100km_ci, 0),
            "handed back": f"{report.handback_share:.1%}",
            **({"lap": lap_time(report.lap_seconds)} if report.lap_seconds else {}),
            "file": self.file,
        }


def open_models(paths: Sequence[Path]) -> tuple[dict[Path, Pilot], list[str]]:
    """Those that open, and what is wrong with the rest."""
    pilots, problems = {}, []
    for path in dict.fromkeys(paths):
        try:
            road_of(pilot := load_pilot(path)), car_of(pilot)
            pilots[path] = pilot
        except (InputError, OSError) as error:
            problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    if not pilots:
        raise InputError(f"no model could be opened: {problems[0]}")
    return pilots, problems


def typical(pilots: Sequence[Pilot]) -> Pilot:
    """One that was taught on the commonest road, in the commonest car."""
    taught = [(road_of(pilot), car_of(pilot)) for pilot in pilots]
    counts = Counter(each for each in taught if each[0])
    return pilots[taught.index(counts.most_common(1)[0][0])] if counts else pilots[0]


def _drive(arbiter: Arbiter, courses: Sequence[Course]) -> tuple[Report, Array] | str:
    """Its report, and sums for each block of road; or why it cannot drive."""
    blocks = []

    def add(episode: Episode) -> None:
        log, rate_hz = episode.log, arbiter.rate_hz
        along, steered = np.cumsum(log["gained"].clip(0)), ~log["handed_back"]
        block = np.minimum(along / (along[-1] + 1e-9) * BLOCKS, BLOCKS - 1).astype(int)
        lost = log["intervention"] * INTERVENTION_S * rate_hz + ~steered
        columns = (np.ones(len(log)), lost, steered, np.abs(log["offset"]) * steered)
        blocks.append([np.bincount(block, column, BLOCKS) for column in columns])

    try:
        return Report.total([course.run(arbiter, 1, add) for course in courses]), np.hstack(blocks)
    except InputError as error:
        return str(error)


def _resampled(sums: Array) -> tuple[Array, Array, Array]:
    """Each (2, models): the intervals of rank, autonomy and offset. Every model gets the same draws of road."""
    count = sums.shape[-1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    frames, lost, steered, offset = (sums @ draws.T).transpose(1, 2, 0)
    autonomy, offset = (
        (1 - lost / np.maximum(frames, 1)).clip(0),
        np.where(steered, offset / np.maximum(steered, 1), 1e9),
    )
    own, other = np.s_[:, :, None], np.s_[:, None]
    better = (autonomy[other] > autonomy[own]) | ((autonomy[other] == autonomy[own]) & (offset[other] < offset[own]))
    ranks, autonomy, offset = (
        np.quantile(each, [0.025, 0.975], axis=0, method="nearest")
        for each in (better.sum(axis=2) + 1, autonomy, offset)
    )
    return ranks, autonomy, offset


def rank(
    pilots: dict[Path, Pilot],
    courses: Sequence[Course],
    delay_s: float,
    jobs: int | None,
    progress: Callable[[float], None],
) -> tuple[list[Entry], list[str]]:
    """Best first; and what is wrong with any that cannot drive."""
    tasks = [(Arbiter([pilot], delay_s=delay_s), courses) for pilot in pilots.values()]
    results = dict(zip(pilots, spread(_drive, tasks, jobs, progress), strict=True))
    problems = [f"{path}: {result}" for path, result in results.items() if isinstance(result, str)]
    if not (driven := {path: result for path, result in results.items() if not isinstance(result, str)}):
        raise InputError(f"no model could drive: {problems[0]}")
    intervals = (each.T.tolist() for each in _resampled(np.array([sums for _, sums in driven.values()])))
    entries = [
        Entry(
            pilots[path].name,
            str(path),
            report,
            tuple(ranks),
            tuple(autonomy),
            tuple(offset) if offset[1] < 1e9 else None,
        )
        for (path, (report, _)), ranks, autonomy, offset in zip(driven.items(), *intervals, strict=True)
    ]
    entries.sort(key=lambda entry: (-entry.report.autonomy, entry.report.mean_offset_m or np.inf))
    return entries, problems


def rows_of(entries: Sequence[Entry]) -> tuple[list[str], list[list[str]]]:
    rows = [entry.cells(place) for place, entry in enumerate(entries, 1)]
    header = max(map(list, rows), key=len)
    return header, [[row.get(title, "-") for title in header] for row in rows]


def as_csv(entries: Sequence[Entry]) -> bytes:
    """An interval takes two columns. The mark at the start tells Excel that it is UTF-8."""
    rows = []
    for place, entry in enumerate(entries, 1):
        row: dict[str, Any] = {"rank": place}
        for key, value in entry.as_dict().items():
            if key.endswith("_ci"):
                row[f"{key[:-3]}_low"], row[f"{key[:-3]}_high"] = value or (None, None)
            else:
                row[key] = spreadsheet_safe(value) if isinstance(value, str) else value
        rows.append(row)
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_page(entries: Sequence[Entry], where: str, remarks: Sequence[str]) -> bytes:
    return page(
        "Ranking", tag("p", where), table(*rows_of(entries)), *(tag("p", line) for line in (METHOD, *remarks))
    ).html.encode()
