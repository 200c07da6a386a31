"""`alvinn train`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from alvinn.cli.options import Force, Gradient, Json, Name, OutputPath, Seed, comma_list
from alvinn.cli.terminal import Terminal, load_function, progress_bar
from alvinn.training.settings import DEFAULTS, LOSSES, OPTIMISERS, PRESETS, Settings
from sim.errors import InputError, check_range


def _settings(preset: str | None, **chosen: Any) -> Settings:
    """Start from the preset or the defaults, and apply each chosen option that is not None."""
    if preset not in (None, *PRESETS):
        raise InputError(f"unknown preset '{preset}': choose from {', '.join(PRESETS)}")
    return replace(PRESETS.get(preset or "", DEFAULTS), **{k: v for k, v in chosen.items() if v is not None})


def train(
    paths: Annotated[list[Path], Argument(metavar="RECORDING...", help=".drive files, or logs to import.")],
    output: OutputPath = None,
    name: Name = None,
    hidden: Annotated[str | None, Option(metavar="N[,N...]", help=f"Hidden layers' sizes [{DEFAULTS.hidden}].")] = None,
    outputs: Annotated[int | None, Option(help=f"Steering units [{DEFAULTS.outputs}]; 1 is linear.")] = None,
    channels: Annotated[
        int | None, Option(help=f"Retina channels, of 30×32 inputs each [{DEFAULTS.channels}].")
    ] = None,
    loss: Annotated[str | None, Option("--loss", "--cost", help=" or ".join(LOSSES) + ".")] = None,
    l2: Annotated[
        float | None, Option("--l2", "--lambda", help="The weight penalty λ [frames / 800; 0 with mse].")
    ] = None,
    initial_range: Annotated[
        float | None, Option(help=f"Weights start within ± this [{DEFAULTS.initial_range}].")
    ] = None,
    optimiser: Annotated[str | None, Option(help=", ".join(OPTIMISERS) + ".")] = None,
    learning_rate: Annotated[float | None, Option(help="The step size; each optimiser has its own default.")] = None,
    epochs: Annotated[int | None, Option(help="Views to make for each frame, or L-BFGS iterations.")] = None,
    preset: Annotated[str | None, Option(help="1991 (960-5-30) or 1993 (960-4-30 with reconstruction).")] = None,
    labels: Annotated[
        str | None,
        Option(
            help="What to steer toward: line (the teacher's usual line; the default), path (where the car went) "
            "or wheel (the steering as recorded)."
        ),
    ] = None,
    no_views: Annotated[bool, Option("--no-views", help="Use no shifted, turned or bent views.")] = False,
    no_clutter: Annotated[bool, Option("--no-clutter", help="Paint no clutter over the pictures.")] = False,
    no_decoys: Annotated[bool, Option("--no-decoys", help="Train on no pictures of other roads.")] = False,
    no_pace: Annotated[bool, Option("--no-pace", help="Learn only to steer, and no speed or throttle.")] = False,
    gradient: Gradient = None,
    live: Annotated[bool, Option("--live", help="Learn from the frames in order, as the cockpit does.")] = False,
    first: Annotated[float, Option(help="Learn from only this first share of each recording.")] = 1.0,
    start_from: Annotated[
        Path | None, Option(metavar="MODEL", help="Fine-tune a copy of this model, keeping what it knows.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a network for each road type in the recordings, and test each one."""
    from alvinn.cli.reading import open_recording
    from alvinn.cli.training import name_and_place, show_verdicts
    from alvinn.data.summary import describe_geometry
    from alvinn.driving.pilot import checked_name, load_pilot
    from alvinn.training.lesson import lessons_in
    from alvinn.training.live.learner import learn_live
    from alvinn.training.offline.loop import learn
    from alvinn.training.own_gradient import checked_gradient

    terminal = Terminal(as_json)
    left_out = {"views": no_views, "clutter": no_clutter, "decoys": no_decoys, "pace": no_pace}
    settings = _settings(
        preset,
        hidden=None if hidden is None else tuple(comma_list("--hidden", hidden, int, "32 or 32,16")),
        outputs=outputs,
        channels=channels,
        loss=loss,
        l2=l2,
        initial_range=initial_range,
        optimiser=optimiser,
        learning_rate=learning_rate,
        epochs=epochs,
        labels=labels,
        gradient=load_function("--gradient", gradient) if gradient else None,
        **{part: False for part, off in left_out.items() if off},
    )
    checked_gradient(settings)
    name = None if name is None else checked_name(name)
    check_range("--first", first, 0.01, 1)
    if start_from and live:
        raise InputError("--live cannot fine-tune a model, because the network would forget the old road")
    start = load_pilot(start_from) if start_from else None
    recordings = [open_recording(terminal, path, [start] if start else []).recording for path in paths]

    lessons, refusals = lessons_in(recordings, first, start, settings)
    if not lessons:
        raise InputError(f"{', '.join(map(str, paths))}: {refusals[0]}")
    terminal.say(*(f"Left out: {refusal}" for refusal in refusals))
    targets = name_and_place(lessons, name, output, force)
    if (context := lessons[0].context).geometry.sureness is not None:
        terminal.say(*describe_geometry(context.geometry, context.header.source))

    pilots = []
    for lesson, (called, _) in zip(lessons, targets, strict=True):
        with progress_bar(f"Training {called}") as progress:
            pilots.append(replace((learn_live if live else learn)(lesson, seed, settings, progress), name=called))
    if gradient:
        terminal.say(f"The network learned with {gradient}, which agrees with the numeric gradient.")
    files = [file for _, file in targets]
    for pilot, file in zip(pilots, files, strict=True):
        pilot.save(file)
    show_verdicts(terminal, lessons, pilots, files, settings, seed)
    simulated = all(pilot.history.notes.road_toml for pilot in pilots)
    terminal.suggest(*(("watch", *files) if simulated else ("score", files[0], "--on", paths[0], "--held-out")))
