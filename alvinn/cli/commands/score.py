"""`alvinn score`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from alvinn.cli.options import NO_CONFIDENCE, Force, Json, Models
from alvinn.cli.terminal import Terminal, output_for
from sim.errors import InputError, check_range


def score(
    models: Models,
    on: Annotated[Path, Option(metavar="RECORDING", help="A .drive file, or a log to import.")],
    last: Annotated[float, Option(help="Score only this last share of the recording.")] = 1.0,
    held_out: Annotated[
        bool, Option("--held-out", help="Score only the frames of the lesson that `train` tested the model on.")
    ] = False,
    plot: Annotated[
        Path | None, Option("--plot", "-o", help="The .png to write; by default, a new numbered name.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say whether the networks would drive a recording, and what is wrong with their steering."""
    from alvinn.cli.describing import describe_score
    from alvinn.cli.reading import open_recording
    from alvinn.driving.pilot import load_pilot
    from alvinn.evaluation import scoring
    from alvinn.training.holdout import unseen_by

    check_range("--last", last, 0.01, 1)
    if held_out and (last < 1 or len(models) > 1):
        raise InputError("--held-out chooses the frames for one model, so it takes neither --last nor other models")
    pilots = [load_pilot(model) for model in models]
    terminal = Terminal(as_json)
    path = output_for(plot, "reports", "score", ".png", force)
    recording, seen, _ = open_recording(terminal, on, pilots)
    rows = unseen_by(pilots[0], recording) if held_out else slice(int(round(1 - last, 9) * len(recording)), None)
    result = scoring.score(seen, rows, replays_all=held_out and pilots[0].history.notes.first == 1)
    scoring.plot_score(result, path)
    describe_score(terminal, result)
    if not pilots[0].reconstructs:
        terminal.say(NO_CONFIDENCE)
    terminal.say(f"Plotted in {path}")
    terminal.suggest("review", on, "--model", models[0], "--at", result.diagnosis.worst[0])
    terminal.result(result.as_dict() | {"plot": str(path)})
