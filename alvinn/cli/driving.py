"""The commands that can open a window: the cockpit, drive and watch."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from alvinn.cli.options import (
    ROAD_HELP,
    Car,
    Conditions,
    Delay,
    Force,
    Gradient,
    Headless,
    Json,
    Models,
    Name,
    OutputPath,
    PilotDelay,
    Seed,
    Speed,
    Track,
)
from alvinn.cli.terminal import Terminal, load_function, output_for, progress_bar, shown
from alvinn.cli.viewing import VIDEO_S, watch_recording
from alvinn.data.files import Output
from sim.defaults import CARS, CIRCUIT, CLEAR, LESSON_S, ROADS
from sim.errors import InputError

if TYPE_CHECKING:
    from alvinn.cockpit.session import Session
    from alvinn.pilot.arbiter import Arbiter
    from sim.world import World

WATCH_S = 60.0
VIDEO_WIDTH = 960


def _sit(session: "Session", otherwise: str, ticks: int | None = None, roaming: bool = False) -> list[Path]:
    """Run a session in a window. Returns the recordings that were made."""
    from alvinn.cockpit.app import Cockpit
    from alvinn.cockpit.garage import Preferences
    from alvinn.cockpit.loop import run
    from sim.window.display import open_window

    preferences = session.garage.preferences if session.garage else Preferences.load()
    with open_window("alvinn", otherwise) as window, closing(Cockpit(session, preferences, ticks, roaming)) as app:
        run(app, window)
    if session.garage:
        Terminal().say(*(f"Recorded {shown(path)}" for path in app.recordings))
        Terminal().say(*(f"Saved {shown(path)} (test drive: {said})" for path, said in session.garage.written.items()))
    return app.recordings


def cockpit(
    context: Context,
    name: Name = None,
    gradient: Gradient = None,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    """Teach a car to drive by showing it. With no command, this opens the cockpit."""
    if version:
        from importlib import metadata

        print(f"alvinn {metadata.version('alvinn')}")
        raise Exit
    if context.invoked_subcommand:
        if name or gradient:
            raise InputError("--name and --gradient before a command are the cockpit's; put them after the command")
        return
    from alvinn.cli.training import demo
    from alvinn.cockpit.app import home_session
    from alvinn.cockpit.garage import Garage, Preferences
    from alvinn.learn.own_gradient import checked_gradient
    from alvinn.learn.settings import Settings
    from alvinn.pilot.pilot import checked_name
    from sim.window.display import has_display

    checked_gradient(settings := Settings(gradient=load_function("--gradient", gradient) if gradient else None))
    if has_display():
        garage = Garage.at_home()
        garage.settings, garage.name = settings, None if name is None else checked_name(name)
        try:
            session = home_session(garage)
        except InputError as error:  # a file that was chosen last time has been spoiled since
            garage.problems.append(str(error))
            garage.preferences = replace(
                Preferences(), networks=garage.preferences.networks, gamepads=garage.preferences.gamepads
            )
            session = home_session(garage)
        _sit(session, "run demo --headless", roaming=True)
    elif name or gradient:
        raise InputError("there is no display for the cockpit; `train` takes --name and --gradient too")
    else:
        Terminal().say("There is no display for the cockpit, so here is the demo, headless.")
        demo(headless=True)


def drive(
    road: Annotated[str | None, Option(help=f"{ROAD_HELP} [{ROADS[0]}; {CIRCUIT} with --track]")] = None,
    car: Car = None,
    track: Track = None,
    output: OutputPath = None,
    driver: Annotated[str, Option(help="human, or the scripted expert or novice.")] = "human",
    seconds: Annotated[float | None, Option(help=f"By default until you stop; headless, {LESSON_S:g}.")] = None,
    headless: Headless = False,
    seed: Annotated[int | None, Option(help="Chooses the track; a new one by default.")] = None,
    speed: Speed = None,
    conditions: Conditions = CLEAR,
    delay: Delay = 0.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Drive, and record it."""
    from alvinn.data.recorder import FileRecorder
    from alvinn.data.recording import Recording
    from alvinn.data.summary import summarise
    from alvinn.lab.coach import advise
    from alvinn.lab.roads import Venue
    from alvinn.lab.teach import header_of, new_seed, record_scripted, teaching_world, ticks_in
    from alvinn.learn.lesson import MIN_SECONDS

    if driver not in ("human", "expert", "novice"):
        raise InputError(f"unknown driver '{driver}': choose from human, expert, novice")
    otherwise = "to record without one, use --headless with --driver expert or --driver novice"
    if headless and driver == "human":
        raise InputError(f"a human needs a display to drive; {otherwise}")
    ticks = None if seconds is None else ticks_in(seconds)
    road = (ROADS[0] if track is None else CIRCUIT) if road is None else road
    world = teaching_world(road, new_seed() if seed is None else seed, speed, conditions, delay, car or CARS[0], track)
    name = world.roadmap.tracks[0].name or (world.scene.roads[0].name if len(world.scene.roads) == 1 else "route")
    target, terminal = output_for(output, "recordings", name, ".drive", force), Terminal(as_json)

    terminal.say(*[Venue(world.scene.roads, world.car, world.scene.track)] * bool(track))
    if headless:
        with FileRecorder(target, header_of(world)) as recorder, suppress(KeyboardInterrupt):
            record_scripted(world, driver, ticks or ticks_in(LESSON_S), recorder)
        recorded = bool(recorder.frames)
    else:
        from alvinn.cockpit.session import Session

        recorded = bool(_sit(Session(world, target, teacher=driver), otherwise, ticks))
    if not recorded:
        terminal.say("The car never moved, so nothing was recorded.")
        terminal.result({"frames": 0, "seconds": 0, **dict.fromkeys(("steering_mean", "steering_min", "steering_max"))})
        return
    recording = Recording.open(path := target.path)
    summary = summarise(recording)
    summary["advice"] = advise([recording])
    terminal.say(f"Recorded {summary['seconds']:.1f} s ({summary['frames']} frames) in {path}", *summary["advice"])
    if summary["learnable_frames"] < (MIN_SECONDS + 1) * summary["rate_hz"]:
        terminal.say("That is too little for `train` by itself; give it a longer recording too.")
    terminal.suggest("train", path)
    terminal.result(summary | {"file": str(path)})


def watch_in_window(arbiter: "Arbiter", names: Sequence[str], world: "World", ticks: int | None) -> None:
    from alvinn.cockpit.filming import watching

    _sit(watching(arbiter, names, world, unattended=False), "add --headless", ticks)


def watch(
    models: Models,
    on: Annotated[Path | None, Option(metavar="RECORDING", help="Play this recording or log, not a track.")] = None,
    at: Annotated[str | None, Option(metavar="START:END", help="With --on: these seconds of it.")] = None,
    road: Annotated[str | None, Option(help=f"{ROAD_HELP} By default, the models' own.")] = None,
    car: Car = None,
    track: Track = None,
    video: Annotated[Path | None, Option(help="Write the screen to an .mp4, .gif or .webp; opens no window.")] = None,
    width: Annotated[int | None, Option(help=f"Of the video, in pixels [{VIDEO_WIDTH}].")] = None,
    seconds: Annotated[
        float | None, Option(help=f"Headless, {WATCH_S:g}; of video, {VIDEO_S:g}; an MP4 of a recording has it all.")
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
    from alvinn.cli.testing import show_reports
    from alvinn.cockpit.video import Film
    from alvinn.lab.roads import taught_on, venue_for
    from alvinn.lab.teach import ticks_in
    from alvinn.pilot.arbiter import Arbiter
    from alvinn.pilot.pilot import load_pilot
    from sim.camera import RATE_HZ
    from sim.scene import Scene
    from sim.world import World

    if width is not None and not video:
        raise InputError("--width is the video's, so it needs --video")
    if as_json and not (video or headless):
        raise InputError("--json reports on a drive without a window; add --headless")
    pilots, terminal = [load_pilot(model) for model in models], Terminal(as_json)
    if film := Film(Output(video, force), VIDEO_WIDTH if width is None else width) if video else None:
        film.output.check([*models, *filter(None, [on])])
    if on:
        if (road, car, track, seed, speed, conditions, delay) != (None, None, None, 0, None, CLEAR, 0):
            raise InputError(
                "--road, --car, --track, --seed, --speed, --conditions and --delay are the simulator's; "
                "--on has no use for them"
            )
        watch_recording(terminal, on, pilots, film, at, seconds, pilot_delay, headless)
        return
    if at:
        raise InputError("--at is a part of a recording, so it needs --on")
    if road is None and track is None and not any(pilot.history.notes.road_toml for pilot in pilots):
        raise InputError("say what to watch it on: a recording with --on, or a simulated --road")
    arbiter, ticks = Arbiter(pilots, delay_s=pilot_delay), None if seconds is None else ticks_in(seconds)
    venue = venue_for(pilots, road, car, track)
    terminal.say(*venue.remarks(pilots))
    world = World(Scene(venue.roads, seed, conditions=conditions, track=venue.track), speed, delay, venue.car)
    names = [model.name for model in models]
    if film:
        from alvinn.cockpit.dashboard import Dashboard
        from alvinn.cockpit.filming import watching

        dashboard = Dashboard(watching(arbiter, names, world, unattended=True))
        with progress_bar("Filming") as progress:
            film.write(dashboard.film, range(ticks or ticks_in(VIDEO_S)), RATE_HZ, progress)
        terminal.say(f"Wrote {video}")
        terminal.result({"file": str(video)})
    elif headless:
        from alvinn.lab.policies import ArbiterSeat
        from sim.loop import Drive
        from sim.measures import Report, log_drive

        log = log_drive(Drive(world, ArbiterSeat(arbiter)), ticks or ticks_in(WATCH_S))
        report = Report.of(log, world.scene, taught_on(arbiter.pilots, world.scene.roads))
        show_reports(terminal, {conditions: report})
        terminal.result(report.as_dict())
    else:
        watch_in_window(arbiter, names, world, ticks)
