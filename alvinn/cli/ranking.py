"""Ranks models against each other, for `evaluate --each`."""

from collections.abc import Sequence
from pathlib import Path

from alvinn.cli.terminal import Terminal, progress_bar
from alvinn.data.files import Output
from alvinn.driving.pilot import Pilot
from alvinn.evaluation import ranking
from alvinn.evaluation.closed_loop import Course
from alvinn.simulation.venue import Venue
from sim.errors import InputError


def show_ranking(
    terminal: Terminal,
    pilots: dict[Path, Pilot],
    problems: list[str],
    courses: Sequence[Course],
    delay_s: float,
    jobs: int | None,
    output: Output | None,
) -> float:
    """Drive each model alone, print the ranking, and write it to any `output`. Returns the lowest autonomy."""
    if output:
        if output.path.suffix.lower() not in (".csv", ".html"):
            raise InputError(f"{output}: a ranking's name must end in .csv or .html")
        output.check()
    with progress_bar(f"Driving {len(pilots)} model(s)") as progress:
        entries, unfit = ranking.rank(pilots, courses, delay_s, jobs, progress)
    first = courses[0]
    left_out = [*problems, *unfit]
    conditions = ", ".join(dict.fromkeys(str(course.conditions) for course in courses))
    seeds = ", ".join(dict.fromkeys(str(course.seed) for course in courses))
    venue = Venue(first.roads, first.car, first.track)
    where = f"{venue} {entries[0].report.km:.1f} km each; conditions: {conditions}; seed: {seeds}."
    names = [road.name for road in first.roads]
    elsewhere = [
        f"'{p.name}' was taught on {p.road or 'another road'}." for p in pilots.values() if p.road not in names
    ]
    remarks = [
        ranking.RACE_METHOD if first.laps else ranking.METHOD,
        *elsewhere,
        *venue.mismatches(list(pilots.values())),
        *(f"Left out, {problem}" for problem in left_out),
    ]
    terminal.say(where)
    terminal.table(*ranking.rows_of(entries))
    terminal.say(*remarks)
    if output:
        is_csv = output.path.suffix.lower() == ".csv"
        output.write(ranking.as_csv(entries) if is_csv else ranking.as_page(entries, where, remarks))
        terminal.say(f"Wrote {output}")
    terminal.result({"ranking": [entry.as_dict() for entry in entries], "left_out": left_out})
    return min(entry.report.autonomy for entry in entries)
