"""`alvinn drive`"""

from contextlib import suppress
from typing import Annotated

from typer import Option

from alvinn.cli.options import (
    ROAD_HELP,
    Car,
    Conditions,
    Delay,
    Force,
    Headless,
    Json,
    OutputPath,
    Reverse,
    Speed,
    Track,
    TrackScale,
)
from alvinn.cli.terminal import Terminal, output_for
from sim.defaults import CARS, CIRCUIT, CLEAR, LESSON_S, ROADS
from sim.errors import InputError


def drive(
    road: Annotated[
        str | None, Option(help=f"{ROAD_HELP} [{ROADS[0]}; {CIRCUIT} with --track; tape with --car rc]")
    ] = None,
    car: Car = None,
    track: Track = None,
    track_scale: TrackScale = None,
    reverse: Reverse = False,
    output: OutputPath = None,
    driver: Annotated[str, Option(help="Who drives: human, or the scripted expert or novice.")] = "human",
    seconds: Annotated[
        float | None, Option(help=f"How long to drive [until you stop; {LESSON_S:g} if headless].")
    ] = None,
    headless: Headless = False,
    seed: Annotated[
        int | None, Option(help="Chooses the track, and any room and small car; by default, a new seed.")
    ] = None,
    speed: Speed = None,
    conditions: Conditions = CLEAR,
    delay: Delay = 0.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Drive a simulated car, and record the drive."""
    from alvinn.data.recorder import FileRecorder
    from alvinn.data.recording import Recording
    from alvinn.data.summary import summarise
    from alvinn.simulation.record import header_of, new_seed, record_scripted, teaching_world, ticks_in
    from alvinn.simulation.venue import venue_for
    from alvinn.teaching.coach import advise
    from alvinn.training.lesson import MIN_SECONDS
    from sim.car import load_car

    if driver not in ("human", "expert", "novice"):
        raise InputError(f"unknown driver '{driver}': choose from human, expert, novice")
    otherwise = "to record without one, use --headless with --driver expert or --driver novice"
    if headless and driver == "human":
        raise InputError(f"a human needs a display to drive; {otherwise}")
    ticks = None if seconds is None else ticks_in(seconds)
    seed = new_seed() if seed is None else seed
    if road is None and track is None and not load_car(car or CARS[0]).small:
        road = ROADS[0]
    venue = venue_for([], road, car, track, track_scale, reverse, seed)
    world = teaching_world(venue.roads, seed, speed, conditions, delay, venue.car, venue.track)
    name = world.roadmap.tracks[0].name or (world.scene.roads[0].name if len(world.scene.roads) == 1 else "route")
    target = output_for(output, "recordings", name, ".drive", force)
    terminal = Terminal(as_json)

    if track:
        terminal.say(venue)
    if headless:
        with FileRecorder(target, header_of(world)) as recorder, suppress(KeyboardInterrupt):
            record_scripted(world, driver, ticks or ticks_in(LESSON_S), recorder)
        recorded = bool(recorder.frames)
    else:
        from alvinn.cli.windows import sit
        from alvinn.cockpit.session import Session

        recorded = bool(sit(Session(world, target, teacher=driver), otherwise, ticks))
    if not recorded:
        terminal.say("The car never moved, so nothing was recorded.")
        terminal.result({"frames": 0, "seconds": 0, **dict.fromkeys(("steering_mean", "steering_min", "steering_max"))})
        return
    recording = Recording.open(path := target.path)
    summary = summarise(recording)
    summary["advice"] = advise([recording])
    terminal.say(f"Recorded {summary['seconds']:.1f} s ({summary['frames']} frames) in {path}", *summary["advice"])
    if summary["learnable_frames"] < (MIN_SECONDS + 1) * summary["rate_hz"]:
        terminal.say("This recording is too short for `train` by itself; give `train` a longer one too.")
    terminal.suggest("train", path)
    terminal.result(summary | {"file": str(path)})
