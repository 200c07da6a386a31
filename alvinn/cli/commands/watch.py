"""`alvinn watch`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from alvinn.cli.options import (
    ROAD_HELP,
    VIDEO_S,
    Car,
    Conditions,
    Delay,
    Force,
    Headless,
    Json,
    Models,
    PilotDelay,
    Reverse,
    Seed,
    Speed,
    Track,
    TrackScale,
)
from alvinn.cli.terminal import Terminal, progress_bar
from alvinn.data.files import Output
from sim.defaults import CLEAR, RC
from sim.errors import InputError

WATCH_S = 60.0
VIDEO_WIDTH = 960


def watch(
    models: Models,
    on: Annotated[Path | None, Option(metavar="RECORDING", help="Play this recording or log, not a track.")] = None,
    at: Annotated[str | None, Option(metavar="START:END", help="With --on: play only these seconds.")] = None,
    road: Annotated[str | None, Option(help=f"{ROAD_HELP} By default, the models' own.")] = None,
    car: Car = None,
    track: Track = None,
    track_scale: TrackScale = None,
    reverse: Reverse = False,
    video: Annotated[Path | None, Option(help="Write the screen to an .mp4, .gif or .webp; opens no window.")] = None,
    width: Annotated[int | None, Option(help=f"The video's width, in pixels [{VIDEO_WIDTH}].")] = None,
    seconds: Annotated[
        float | None,
        Option(
            help=f"How long to watch [{WATCH_S:g} if headless; {VIDEO_S:g} for a video; all of a recording for an MP4]."
        ),
    ] = None,
    headless: Headless = False,
    seed: Seed = 0,
    speed: Speed = None,
    conditions: Conditions = CLEAR,
    delay: Delay = 0.0,
    pilot_delay: PilotDelay = 0.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Watch networks drive an unseen track, and steer to correct them. Or watch them on a recording of your own."""
    from alvinn.cli.footage import watch_recording
    from alvinn.cli.windows import watch_in_window
    from alvinn.cockpit.video import Film
    from alvinn.driving.arbiter import Arbiter
    from alvinn.driving.pilot import load_pilot
    from alvinn.simulation.record import ticks_in
    from alvinn.simulation.venue import venue_for
    from sim.scene import Scene
    from sim.world import World

    if width is not None and not video:
        raise InputError("--width sets the video's width, so it needs --video")
    if as_json and not (video or headless):
        raise InputError("--json reports on a drive without a window; add --headless")
    pilots = [load_pilot(model) for model in models]
    terminal = Terminal(as_json)
    film = Film(Output(video, force), VIDEO_WIDTH if width is None else width) if video else None
    if film:
        film.output.check()
    if on:
        if reverse or {road, car, track, track_scale, speed} != {None} or (seed, conditions, delay) != (0, CLEAR, 0):
            raise InputError(
                "--road, --car, --track, --track-scale, --reverse, --seed, --speed, --conditions and --delay are for "
                "the simulator, so they cannot be used with --on"
            )
        watch_recording(terminal, on, pilots, film, at, seconds, pilot_delay, headless)
        return
    if at:
        raise InputError("--at chooses a part of a recording, so it needs --on")
    if road is None and track is None and car != RC and not any(pilot.history.notes.road_toml for pilot in pilots):
        raise InputError("say what to watch the model on: a recording with --on, or a simulated --road")
    arbiter = Arbiter(pilots, delay_s=pilot_delay)
    ticks = None if seconds is None else ticks_in(seconds)
    venue = venue_for(pilots, road, car, track, track_scale, reverse, seed)
    terminal.say(*venue.remarks(pilots))
    world = World(Scene(venue.roads, seed, conditions=conditions, track=venue.track), speed, delay, venue.car)
    names = [model.name for model in models]
    if film:
        from alvinn.cockpit.filming import film_drive

        with progress_bar("Filming") as progress:
            film_drive(film, arbiter, names, world, ticks or ticks_in(VIDEO_S), progress)
        terminal.say(f"Wrote {video}")
        terminal.result({"file": str(video)})
    elif headless:
        from alvinn.cli.driving import show_reports
        from alvinn.evaluation.closed_loop import drive_for

        report = drive_for(arbiter, world, ticks or ticks_in(WATCH_S))
        show_reports(terminal, {conditions: report})
        terminal.result(report.as_dict())
    else:
        watch_in_window(arbiter, names, world, ticks)
