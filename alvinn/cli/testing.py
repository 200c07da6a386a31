"""The evaluate and score commands."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from alvinn.cli.options import (
    CONDITIONS_HELP,
    NO_CONFIDENCE,
    ROAD_HELP,
    Car,
    Delay,
    Force,
    Jobs,
    Json,
    Models,
    PilotDelay,
    Speed,
    Track,
    comma_list,
)
from alvinn.cli.terminal import Terminal, checked, figure, load_function, output_for, progress_bar
from alvinn.data.files import Output
from sim.defaults import CLEAR, TEST_KM
from sim.errors import InputError, check_range

if TYPE_CHECKING:
    from alvinn.lab.evaluate import Course, Episode
    from alvinn.lab.policies import Policy
    from alvinn.lab.scoring import Score
    from sim.measures import Report

_OFTEN = 0.05


def _cells(report: "Report") -> dict[str, object]:
    interval = report.interventions_per_100km_ci
    rate = "{:.1f} ({:.1f} to {:.1f})".format(report.interventions_per_100km or 0, *interval) if interval else "-"
    return {
        "km": f"{report.km:.1f}",
        "interventions": report.interventions,
        "per 100 km (95% CI)": rate,
        "autonomy": figure(report.autonomy),
        "offset m": figure(report.mean_offset_m),
        "max m": figure(report.max_offset_m if interval else None, 2),
        "handed back": figure(report.handback_share),
        "right network": figure(report.right_network_share),
    }


def show_reports(terminal: Terminal, reports: dict[str, "Report"]) -> None:
    rows = [{"conditions": name} | _cells(report) for name, report in reports.items()]
    terminal.table(list(rows[0]), [list(row.values()) for row in rows])
    for name, report in reports.items():
        if report.handback_share > _OFTEN:
            terminal.say(
                f"{name}: no network was fit for {report.handback_share:.0%} of the time, so the expert steered."
            )


def run_courses(
    policy: "Policy", courses: Sequence["Course"], jobs: int | None, trace: Callable[["Episode"], None] | None = None
) -> list["Report"]:
    total, done, laps = sum(course.km for course in courses), 0.0, courses[0].laps
    with progress_bar(f"Driving {laps * len(courses)} lap(s)" if laps else f"Driving {total:g} km") as progress:

        def advance(km: float) -> None:
            nonlocal done
            done += courses[0].km if laps else km
            progress(done / total)

        return [course.run(policy, jobs, trace, advance) for course in courses]


def evaluate(
    models: Annotated[list[Path] | None, Argument(metavar="[MODEL...]")] = None,
    road: Annotated[str | None, Option(help=f"{ROAD_HELP} By default, the models' own.")] = None,
    car: Car = None,
    track: Track = None,
    km: Annotated[float | None, Option(help=f"For each seed and each set of conditions [{TEST_KM:g}].")] = None,
    laps: Annotated[int | None, Option(help="Time this many laps, from a standing start, in place of --km.")] = None,
    each: Annotated[bool, Option("--each", help="Drive each model alone on the same tracks, and rank them.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="With --each: the ranking, as .csv or .html.")] = None,
    driver: Annotated[str | None, Option(help="Test a scripted driver: expert, novice or straight.")] = None,
    policy: Annotated[str | None, Option(metavar="MODULE:FACTORY", help="Test what this function returns.")] = None,
    kicks: Annotated[bool, Option("--kicks", help="Throw the car 0.6 m and 4° aside every 10 s.")] = False,
    seed: Annotated[list[str] | None, Option(help="One seed [0], a comma list, or repeated.")] = None,
    conditions: Annotated[list[str] | None, Option(help=f"{CONDITIONS_HELP} Repeat it for more rows.")] = None,
    speed: Speed = None,
    delay: Delay = 0.0,
    pilot_delay: PilotDelay = 0.0,
    trace: Annotated[Path | None, Option(help="Write every frame to this .csv.")] = None,
    plot: Annotated[Path | None, Option(help="Plot the first 10 km to this .png.")] = None,
    min_autonomy: Annotated[float, Option(help="Exit with 1 if any row's autonomy is lower.")] = 0.0,
    jobs: Jobs = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Drive unseen tracks without a window, and count the interventions."""
    from alvinn.cli.ranking import show_ranking
    from alvinn.lab.evaluate import Course
    from alvinn.lab.policies import Factory
    from alvinn.lab.racing import race_report
    from alvinn.lab.ranking import open_models, typical
    from alvinn.lab.roads import venue_for
    from alvinn.lab.trace import RoutePlot, trace_file
    from alvinn.pilot.arbiter import Arbiter
    from alvinn.pilot.pilot import load_pilot
    from sim.drivers import check_driver
    from sim.measures import Report

    if sum(map(bool, (models, driver, policy))) != 1:
        raise InputError("say what should drive: model files, --driver or --policy, and only one of them")
    if pilot_delay and not models:
        raise InputError("--pilot-delay is for model files; a scripted driver or a policy cannot be told")
    if km is not None and laps is not None:
        raise InputError("say how far with --km or with --laps, not both")
    check_range("--min-autonomy", min_autonomy, 0, 1)
    if each and (trace or plot or not models):
        raise InputError("--each ranks model files, so it takes no --driver, --policy, --trace or --plot")
    if output and not each:
        raise InputError("-o writes a ranking, so it needs --each; see --trace and --plot")
    entrants, problems = open_models(models) if each and models else ({}, [])
    pilots = [typical(list(entrants.values()))] if each else [load_pilot(model) for model in models or ()]
    roads, vehicle, circuit = venue = venue_for(pilots, road, car, track)
    terminal = Terminal(as_json)
    seeds = list(dict.fromkeys(comma_list("--seed", ",".join(seed or ["0"]), int, "3 or 3,4,5")))
    rows = list(dict.fromkeys(conditions or [CLEAR]))
    course = Course(
        roads,
        TEST_KM if km is None else km,
        0,
        speed,
        kicks=kicks,
        delay_s=delay,
        car=vehicle,
        track=circuit,
        laps=laps,
    )
    courses = [replace(course, seed=number, conditions=row) for row in rows for number in seeds]
    if each:
        ranked = Output(output, force) if output else None
        _insist(terminal, show_ranking(terminal, entrants, problems, courses, pilot_delay, jobs, ranked), min_autonomy)
        return
    tested: Policy = (
        Arbiter(pilots, delay_s=pilot_delay)
        if pilots
        else Factory(load_function("--policy", policy))
        if policy
        else check_driver(str(driver))
    )
    table, picture = (
        path and checked(Output(path, force), suffix, models or ())
        for path, suffix in ((trace, ".csv"), (plot, ".png"))
    )

    with ExitStack() as stack:
        route, raced = RoutePlot(), list["Episode"]()
        sinks = [*([stack.enter_context(trace_file(table))] if table else ()), *([route.add] if plot else ())]
        sinks += [raced.append] * bool(laps)

        def to_sinks(episode: "Episode") -> None:
            for sink in sinks:
                sink(episode)

        reports = dict(zip(courses, run_courses(tested, courses, jobs, to_sinks if sinks else None), strict=True))
        if picture:
            route.save(picture)
    by_row = {row: Report.total(r for course, r in reports.items() if course.conditions == row) for row in rows}
    total = Report.total(by_row.values())
    terminal.say(*venue.remarks(pilots))
    show_reports(terminal, by_row | ({"all": total} if len(rows) > 1 else {}))
    for episode in raced:
        terminal.say("", *[f"{episode.course.conditions}, seed {episode.course.seed}:"] * (len(raced) > 1))
        terminal.say(*race_report(episode, against_expert=driver != "expert"))
    runs = [{"seed": course.seed, "conditions": course.conditions, **r.as_dict()} for course, r in reports.items()]
    terminal.result(total.as_dict() | {"by_conditions": {row: r.as_dict() for row, r in by_row.items()}, "runs": runs})
    _insist(terminal, min(report.autonomy for report in by_row.values()), min_autonomy)


def _insist(terminal: Terminal, autonomy: float, least: float) -> None:
    if autonomy < least:
        terminal.say(f"Autonomy {autonomy:.4f} is below the {least:g} asked for.")
        raise Exit(1)


def _show_score(terminal: Terminal, result: "Score") -> None:
    from alvinn.lab.replay import FAILED, NOT_REPLAYED, PASSED
    from alvinn.lab.scoring import beats_constant

    values, replay, diagnosis = result.as_dict(), result.replay, result.diagnosis
    if result.mirrored:
        terminal.say("Positive steering turns one way in this recording, and the other way in the lesson.")
    terminal.say(
        *([f"Replay: {replay}.", f"Verdict: {PASSED if replay.passed else FAILED}"] if replay else [NOT_REPLAYED])
    )
    terminal.say(*diagnosis.sentences, "")
    terminal.table(("worst seconds", "off by"), [(each, f"{each.error:.2f} {each.side}") for each in diagnosis.worst])
    terminal.say("")
    terminal.table(
        ("", "RMSE", "mean error", "correlation"),
        [
            ("networks", figure(values["rmse"]), figure(values["mae"]), figure(values["correlation"], 2)),
            (f"constant {result.constant:+.3f}", figure(values["baseline_rmse"]), figure(values["baseline_mae"]), "-"),
        ],
    )
    if pace := result.pace:
        what = "Speed, in m/s" if pace.kind == "speed" else "Throttle"
        terminal.say(f"{what}: RMSE {pace.rmse:.3f}, and the best constant's {pace.constant_rmse:.3f}.")
    shares = ", ".join(f"{name} {share:.0%}" for name, share in result.shares.items())
    terminal.say(
        f"Over {values['frames']} frames the arbiter chose: {shares}; it would hand back {result.handback_share:.0%}."
    )
    if not beats_constant(values["rmse"], values["baseline_rmse"]):
        why = " A network that corrects what its teacher put up with can be so, and still drive."
        terminal.say("This error is no better than a constant's." + why * bool(replay and replay.passed))


def score(
    models: Models,
    on: Annotated[Path, Option(metavar="RECORDING", help="A .drive file, or a log to import.")],
    last: Annotated[float, Option(help="Score only this last share of the recording.")] = 1.0,
    held_out: Annotated[
        bool, Option("--held-out", help="Score only the frames of its own lesson that `train` tested it on.")
    ] = False,
    plot: Annotated[Path | None, Option("--plot", "-o", help="The .png; by default, a new numbered name.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say whether the networks would drive a recording, and what is wrong with their steering."""
    from alvinn.cli.reading import open_recording
    from alvinn.lab import scoring
    from alvinn.learn.lesson import unseen_by
    from alvinn.pilot.pilot import load_pilot

    check_range("--last", last, 0.01, 1)
    if held_out and (last < 1 or len(models) > 1):
        raise InputError("--held-out chooses the frames for one model, so it takes neither --last nor other models")
    pilots, terminal = [load_pilot(model) for model in models], Terminal(as_json)
    path = output_for(plot, "reports", "score", ".png", force, [*models, on])
    recording, seen, _ = open_recording(terminal, on, pilots)
    rows = unseen_by(pilots[0], recording) if held_out else slice(int(round(1 - last, 9) * len(recording)), None)
    result = scoring.score(seen, rows)
    scoring.plot_score(result, path)
    _show_score(terminal, result)
    terminal.say(*[NO_CONFIDENCE] * (not pilots[0].familiarity), f"Plotted in {path}")
    terminal.suggest("review", on, "--model", models[0], "--at", result.diagnosis.worst[0])
    terminal.result(result.as_dict() | {"plot": str(path)})
