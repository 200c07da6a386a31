"""`alvinn` with no command, which opens the cockpit, and `alvinn demo`, which runs instead if there is no display."""

from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from alvinn.cli.options import Conditions, Force, Gradient, Headless, Jobs, Json, Name, Seed, Speed
from alvinn.cli.terminal import Terminal, load_function, progress_bar, shown
from alvinn.data.files import home
from alvinn.training.settings import Settings
from sim.defaults import CLEAR, ROADS
from sim.errors import InputError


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
            raise InputError("--name and --gradient before a command are for the cockpit; put them after the command")
        return
    from alvinn.cli.windows import sit
    from alvinn.cockpit.garage import Garage
    from alvinn.cockpit.setting_out import first_session, forgetting_a_crash
    from alvinn.driving.pilot import checked_name
    from alvinn.training.own_gradient import checked_gradient
    from sim.window.display import has_display

    settings = Settings(gradient=load_function("--gradient", gradient) if gradient else None)
    checked_gradient(settings)
    if has_display():
        garage = Garage.at_home()
        garage.name = None if name is None else checked_name(name)
        garage.settings = settings
        with forgetting_a_crash(garage):
            sit(first_session(garage), "run demo --headless", roaming=True)
    elif name or gradient:
        raise InputError("there is no display for the cockpit; `train` takes --name and --gradient too")
    else:
        Terminal().say("There is no display for the cockpit, so here is the demo, headless.")
        demo(headless=True)


def demo(
    headless: Headless = False,
    output: Annotated[Path | None, Option("--output", "-o", help="The folder for ROAD.drive and ROAD.npz.")] = None,
    seed: Seed = 0,
    speed: Speed = None,
    conditions: Conditions = CLEAR,
    jobs: Jobs = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Record a scripted lesson on every road type, train on each, and let the arbiter drive them all."""
    from alvinn.cli.driving import run_courses, show_reports
    from alvinn.driving.arbiter import Arbiter
    from alvinn.evaluation.closed_loop import Course
    from alvinn.teaching.demo import teach_every_road
    from sim.road import load_roads

    folder = output or shown(home() / "demo")
    terminal = Terminal(as_json)
    course = Course(load_roads(ROADS), seed=seed, speed=speed, conditions=conditions)
    with progress_bar(f"Teaching {len(ROADS)} road types") as progress:
        files = teach_every_road(folder, course, jobs, force, progress)
    arbiter = Arbiter(list(files.values()))
    report = run_courses(arbiter, [course], jobs)[0]
    terminal.say(
        f"{len(files)} networks, taught for two minutes each, drove an unseen route. They are kept in {folder}"
    )
    show_reports(terminal, {conditions: report})
    terminal.suggest("watch", *files)
    terminal.result(report.as_dict())
    if not headless:
        from alvinn.cli.windows import watch_in_window
        from sim.scene import Scene
        from sim.window.display import has_display
        from sim.world import World

        if has_display():
            world = World(Scene(ROADS, seed, conditions=conditions), speed)
            watch_in_window(arbiter, [path.name for path in files], world, None)
        else:
            terminal.say("There is no display, so no window was opened.")
