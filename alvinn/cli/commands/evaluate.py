"""`alvinn evaluate`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from alvinn.cli.options import (
    CONDITIONS_HELP,
    ROAD_HELP,
    Car,
    Delay,
    Force,
    Jobs,
    Json,
    PilotDelay,
    Reverse,
    Speed,
    Track,
    TrackScale,
    comma_list,
)
from alvinn.cli.terminal import Terminal, checked, load_function
from alvinn.data.files import Output
from sim.defaults import CLEAR, TEST_KM
from sim.errors import InputError, check_range


def evaluate(
    models: Annotated[list[Path] | None, Argument(metavar="[MODEL...]")] = None,
    road: Annotated[str | None, Option(help=f"{ROAD_HELP} By default, the models' own.")] = None,
    car: Car = None,
    track: Track = None,
    track_scale: TrackScale = None,
    reverse: Reverse = False,
    km: Annotated[
        float | None,
        Option(help=f"The distance for each seed and each set of conditions [{TEST_KM:g}; in a room, 0.2]."),
    ] = None,
    laps: Annotated[int | None, Option(help="Time this many laps, from a standing start, in place of --km.")] = None,
    each: Annotated[bool, Option("--each", help="Drive each model alone on the same tracks, and rank them.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="With --each: the ranking, as .csv or .html.")] = None,
    driver: Annotated[str | None, Option(help="Test a scripted driver: expert, novice or straight.")] = None,
    policy: Annotated[str | None, Option(metavar="MODULE:FACTORY", help="Test the policy that this returns.")] = None,
    kicks: Annotated[bool, Option("--kicks", help="Throw the car 0.6 m and 4° aside every 10 s.")] = False,
    seed: Annotated[list[str] | None, Option(help="One seed [0] or a comma list. May be repeated.")] = None,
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
    from alvinn.cli.driving import run_and_keep, show_results
    from alvinn.cli.ranking import show_ranking
    from alvinn.driving.arbiter import Arbiter
    from alvinn.driving.pilot import load_pilot
    from alvinn.evaluation.closed_loop import Course, in_proportion
    from alvinn.evaluation.ranking import open_models, typical
    from alvinn.simulation.adapters import Factory, Policy
    from alvinn.simulation.venue import venue_for
    from sim.drivers import check_driver

    if sum(map(bool, (models, driver, policy))) != 1:
        raise InputError("say what should drive: model files, --driver or --policy, and only one of them")
    if pilot_delay and not models:
        raise InputError("--pilot-delay is for model files; it does not apply to --driver or --policy")
    if km is not None and laps is not None:
        raise InputError("say how far with --km or with --laps, not both")
    check_range("--min-autonomy", min_autonomy, 0, 1)
    if each and (trace or plot or not models):
        raise InputError("--each ranks model files, so it takes no --driver, --policy, --trace or --plot")
    if output and not each:
        raise InputError("-o writes a ranking, so it needs --each; see --trace and --plot")

    entrants, problems = open_models(models) if each and models else ({}, [])
    pilots = typical(list(entrants.values())) if each else [load_pilot(model) for model in models or ()]
    seeds = list(dict.fromkeys(comma_list("--seed", ",".join(seed or ["0"]), int, "3 or 3,4,5")))
    venue = venue_for(pilots, road, car, track, track_scale, reverse, seeds[0])
    terminal = Terminal(as_json)
    km = in_proportion(TEST_KM, venue.car) if km is None else km
    course = Course(venue.roads, km, 0, speed, kicks=kicks, delay_s=delay, car=venue.car, track=venue.track, laps=laps)
    courses = [replace(course, seed=s, conditions=row) for row in dict.fromkeys(conditions or [CLEAR]) for s in seeds]
    if each:
        ranked = Output(output, force) if output else None
        worst = show_ranking(terminal, entrants, problems, courses, pilot_delay, jobs, ranked)
    else:
        tested: Policy
        if pilots:
            tested = Arbiter(pilots, delay_s=pilot_delay)
        else:
            tested = Factory(load_function("--policy", policy)) if policy else check_driver(str(driver))
        table = checked(Output(trace, force), ".csv") if trace else None
        picture = checked(Output(plot, force), ".png") if plot else None
        reports, raced = run_and_keep(tested, courses, jobs, table, picture)
        terminal.say(*venue.remarks(pilots))
        worst = show_results(terminal, reports, raced, by_expert=driver == "expert")
    if worst < min_autonomy:
        terminal.say(f"Autonomy {worst:.4f} is below the {min_autonomy:g} asked for.")
        raise Exit(1)
