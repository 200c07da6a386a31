"""Runs test drives, and prints their reports as a table."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from alvinn.cli.terminal import Terminal, figure, progress_bar
from alvinn.data.files import Output
from alvinn.evaluation.closed_loop import Course, Episode
from alvinn.evaluation.racing import race_report
from alvinn.evaluation.trace import RoutePlot, trace_file
from alvinn.simulation.adapters import Policy
from sim.measures import Report

_MANY_HAND_BACKS = 0.05  # a remark is printed if the wheel was handed back for more than this share of the time


def _cells(report: Report) -> dict[str, object]:
    interval = report.interventions_per_100km_ci
    rate = "{:.1f} ({:.1f} to {:.1f})".format(report.interventions_per_100km or 0, *interval) if interval else "-"
    return {
        "km": f"{report.km:.{1 if report.km >= 1 else 2}f}",
        "interventions": report.interventions,
        "per 100 km (95% CI)": rate,
        "autonomy": figure(report.autonomy),
        "offset m": figure(report.mean_offset_m),
        "max m": figure(report.max_offset_m if interval else None, 2),
        "handed back": figure(report.handback_share),
        "right network": figure(report.right_network_share),
    }


def show_reports(terminal: Terminal, reports: dict[str, Report]) -> None:
    rows = [{"conditions": name} | _cells(report) for name, report in reports.items()]
    terminal.table(list(rows[0]), [list(row.values()) for row in rows])
    for name, report in reports.items():
        if report.unfinished_km:
            terminal.say(
                f"{name}: the car stalled with {report.unfinished_km:.1f} km still to go, which lowers its autonomy."
            )
        if report.handback_share > _MANY_HAND_BACKS:
            terminal.say(
                f"{name}: no network could drive for {report.handback_share:.0%} of the time, so the expert steered."
            )


def run_courses(
    policy: Policy, courses: Sequence[Course], jobs: int | None, trace: Callable[[Episode], None] | None = None
) -> list[Report]:
    total = sum(course.km for course in courses)
    done = 0.0
    laps = courses[0].laps
    with progress_bar(f"Driving {laps * len(courses)} lap(s)" if laps else f"Driving {total:g} km") as progress:

        def advance(km: float) -> None:
            nonlocal done
            done += courses[0].km if laps else km
            progress(done / total)

        return [course.run(policy, jobs, trace, advance) for course in courses]


def run_and_keep(
    policy: Policy, courses: Sequence[Course], jobs: int | None, table: Output | None, picture: Output | None
) -> tuple[dict[Course, Report], list[Episode]]:
    """Drive the courses, and write the trace to `table` and the plot to `picture` if those are given.

    Returns each course's report, and the episodes if the courses are timed laps.
    """
    with ExitStack() as stack:
        route = RoutePlot()
        raced: list[Episode] = []
        sinks = [stack.enter_context(trace_file(table))] if table else []
        sinks += [route.add] if picture else []
        sinks += [raced.append] if courses[0].laps else []

        def to_sinks(episode: Episode) -> None:
            for sink in sinks:
                sink(episode)

        reports = run_courses(policy, courses, jobs, to_sinks if sinks else None)
        if picture:
            route.save(picture)
    return dict(zip(courses, reports, strict=True)), raced


def show_results(terminal: Terminal, reports: dict[Course, Report], raced: Sequence[Episode], by_expert: bool) -> float:
    """Print a row for each set of conditions, summed over the seeds. Returns the lowest autonomy of any row."""
    rows = dict.fromkeys(str(course.conditions) for course in reports)
    by_row = {row: Report.total(r for course, r in reports.items() if course.conditions == row) for row in rows}
    total = Report.total(by_row.values())
    show_reports(terminal, by_row | ({"all": total} if len(rows) > 1 else {}))
    for episode in raced:
        terminal.say("")
        if len(raced) > 1:
            terminal.say(f"{episode.course.conditions}, seed {episode.course.seed}:")
        terminal.say(*race_report(episode, against_expert=not by_expert))
    runs = [{"seed": course.seed, "conditions": course.conditions, **r.as_dict()} for course, r in reports.items()]
    terminal.result(total.as_dict() | {"by_conditions": {row: r.as_dict() for row, r in by_row.items()}, "runs": runs})
    return min(report.autonomy for report in by_row.values())
