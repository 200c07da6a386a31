"""The train and demo commands."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from alvinn.cli.options import (
    Conditions,
    Force,
    Gradient,
    Headless,
    Jobs,
    Json,
    Name,
    OutputPath,
    Seed,
    Speed,
    comma_list,
)
from alvinn.cli.terminal import Terminal, load_function, output_for, progress_bar, shown
from alvinn.data.files import home, safe_name
from alvinn.learn.settings import LOSSES, OPTIMISERS, PRESETS, Settings
from sim.defaults import CLEAR, ROADS
from sim.errors import InputError, check_range

_DEFAULT = Settings()


def _settings(preset: str | None, **chosen: Any) -> Settings:
    if preset not in (None, *PRESETS):
        raise InputError(f"unknown preset '{preset}': choose from {', '.join(PRESETS)}")
    return replace(PRESETS.get(preset or "", _DEFAULT), **{k: v for k, v in chosen.items() if v is not None})


def train(
    paths: Annotated[list[Path], Argument(metavar="RECORDING...", help=".drive files, or logs to import.")],
    output: OutputPath = None,
    name: Name = None,
    hidden: Annotated[str | None, Option(metavar="N[,N...]", help=f"Hidden layers' sizes [{_DEFAULT.hidden}].")] = None,
    outputs: Annotated[int | None, Option(help=f"Steering units [{_DEFAULT.outputs}]; 1 is linear.")] = None,
    loss: Annotated[str | None, Option("--loss", "--cost", help=" or ".join(LOSSES) + ".")] = None,
    l2: Annotated[
        float | None, Option("--l2", "--lambda", help="The weight penalty λ [frames / 800; 0 with mse].")
    ] = None,
    initial_range: Annotated[
        float | None, Option(help=f"Weights start within ± this [{_DEFAULT.initial_range}].")
    ] = None,
    optimiser: Annotated[str | None, Option(help=", ".join(OPTIMISERS) + ".")] = None,
    learning_rate: Annotated[float | None, Option(help="Each optimiser has its own default.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the frames, or L-BFGS iterations.")] = None,
    preset: Annotated[str | None, Option(help="1991 (960-5-30) or 1993 (960-4-30 with reconstruction).")] = None,
    no_views: Annotated[bool, Option("--no-views", help="Learn without shifted views.")] = False,
    no_clutter: Annotated[bool, Option("--no-clutter", help="Learn without clutter and decoys.")] = False,
    no_witness: Annotated[bool, Option("--no-witness", help="Train no second network to check the first.")] = False,
    no_pace: Annotated[bool, Option("--no-pace", help="Learn only to steer, and no speed or throttle.")] = False,
    gradient: Gradient = None,
    live: Annotated[bool, Option("--live", help="In order, as the cockpit learns.")] = False,
    first: Annotated[float, Option(help="Learn from only this first share of each recording.")] = 1.0,
    start_from: Annotated[
        Path | None, Option(metavar="MODEL", help="Go on from this model, and keep what it knows. It is not changed.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a network for each road type in the recordings, and try it out."""
    from alvinn.cli.reading import open_recording
    from alvinn.data.summary import describe_geometry
    from alvinn.data.together import roads_in
    from alvinn.lab.coach import advise
    from alvinn.lab.verdict import judge
    from alvinn.learn.lesson import make_lesson
    from alvinn.learn.live import learn_live
    from alvinn.learn.offline import learn
    from alvinn.learn.own_gradient import checked_gradient
    from alvinn.pilot.pilot import checked_name, load_pilot

    settings = _settings(
        preset,
        hidden=None if hidden is None else tuple(comma_list("--hidden", hidden, int, "32 or 32,16")),
        views=False if no_views else None,
        clutter=False if no_clutter else None,
        witness=False if no_witness else None,
        pace=False if no_pace else None,
        outputs=outputs,
        loss=loss,
        l2=l2,
        initial_range=initial_range,
        optimiser=optimiser,
        learning_rate=learning_rate,
        epochs=epochs,
        gradient=load_function("--gradient", gradient) if gradient else None,
    )
    checked_gradient(settings)
    name = None if name is None else checked_name(name)
    check_range("--first", first, 0.01, 1)
    if start_from and live:
        raise InputError("--live cannot go on from a model, since it would forget the old road")
    terminal, start = Terminal(as_json), load_pilot(start_from) if start_from else None
    recordings = [open_recording(terminal, path, [start] if start else []).recording for path in paths]

    lessons, refusals = [], []
    for road in [None] if start else roads_in(recordings) or [""]:
        try:
            lessons.append(make_lesson(recordings, road, first=first, start=start, settings=settings))
        except InputError as error:
            refusals.append(error)
    if not lessons:
        raise InputError(f"{', '.join(map(str, paths))}: {refusals[0]}")
    terminal.say(*(f"Left out, {refusal}" for refusal in refusals))
    targets, names, several = [], [], len(lessons) > 1
    for road in (lesson.place.name for lesson in lessons):
        given = output.with_stem(f"{output.stem}-{safe_name(road)}") if output and several else output
        names.append(name + f"-{road}" * several if name else road)
        targets.append(output_for(given, "models", names[-1], ".npz", force, [*paths, *filter(None, [start_from])]))
    if output and len({target.path for target in targets}) < len(targets):
        raise InputError("two of these road types would be saved under one name; train them one at a time")
    if (place := lessons[0].place).geometry.sureness is not None:
        terminal.say(*describe_geometry(place.geometry, place.header.source))

    pilots, results = [], []
    for lesson, called in zip(lessons, names, strict=True):
        with progress_bar(f"Training {called}") as progress:
            pilots.append(replace((learn_live if live else learn)(lesson, seed, settings, progress), name=called))
    terminal.say(*[f"It learned with {gradient}, which agrees with the numeric gradient."] * bool(gradient))
    for pilot, lesson, target in zip(pilots, lessons, targets, strict=True):
        pilot.save(target)
        verdict = judge(pilot, lesson, settings, seed)
        terminal.say(f"Saved {target} ({'-'.join(map(str, pilot.network.sizes))})", *verdict.lines)
        # A few corrections are not a whole lesson.
        advice = [] if start else advise(lesson.recordings, lesson.place.road)
        terminal.say(*(f"Advice: {line}" for line in advice))
        results.append(
            {
                "file": str(target),
                "name": pilot.name,
                "pace": pilot.pace and pilot.pace.kind,
                "advice": advice,
                **verdict.as_dict(),
            }
        )
    simulated = all(pilot.history.notes.road_toml for pilot in pilots)
    terminal.suggest(*(("watch", *targets) if simulated else ("score", targets[0], "--on", paths[0], "--held-out")))
    # Only simulated roads have types, so a real recording gives one model.
    terminal.result(
        {"models": results}
        | {key: value for key, value in results[0].items() if key.startswith("replay_") or key == "rmse"}
    )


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
    from alvinn.cli.testing import run_courses, show_reports
    from alvinn.lab.demo import teach_every_road
    from alvinn.lab.evaluate import Course
    from alvinn.pilot.arbiter import Arbiter
    from sim.road import load_roads

    folder, terminal = output or shown(home() / "demo"), Terminal(as_json)
    course = Course(load_roads(ROADS), seed=seed, speed=speed, conditions=conditions)
    with progress_bar("Teaching five road types") as progress:
        files = teach_every_road(folder, course, jobs, force, progress)
    arbiter = Arbiter(list(files.values()))
    report = run_courses(arbiter, [course], jobs)[0]
    terminal.say(f"Five networks, taught for two minutes each, drove an unseen route. They are kept in {folder}")
    show_reports(terminal, {conditions: report})
    terminal.suggest("watch", *files)
    terminal.result(report.as_dict())
    if not headless:
        from alvinn.cli.driving import watch_in_window
        from sim.scene import Scene
        from sim.window.display import has_display
        from sim.world import World

        if has_display():
            world = World(Scene(ROADS, seed, conditions=conditions), speed)
            watch_in_window(arbiter, [path.name for path in files], world, None)
        else:
            terminal.say("There is no display, so the window stays shut.")
