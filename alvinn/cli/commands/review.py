"""`alvinn review`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alvinn.cli.options import Headless, Json
from alvinn.cli.terminal import Terminal
from sim.errors import InputError

_RULE_HELP = "Erase these seconds, or by a rule: slow[:SHARE], takeover[:SECONDS], stop[:SECONDS] or sharp[:STEERING]."


def review(
    path: Annotated[Path, Argument(metavar="RECORDING", help="A .drive file, or a log (which cannot be changed).")],
    model: Annotated[Path | None, Option(help="Show this model's steering too.")] = None,
    at: Annotated[str | None, Option(metavar="START:END", help="Open with these seconds selected.")] = None,
    erase: Annotated[list[str] | None, Option(metavar="START:END|RULE", help=f"{_RULE_HELP} Opens no window.")] = None,
    restore: Annotated[
        list[str] | None, Option(metavar="START:END|RULE", help="Restore erased frames, after any --erase.")
    ] = None,
    headless: Headless = False,
    as_json: Json = False,
) -> None:
    """Look through a recording, and erase or restore parts of it."""
    from alvinn.cli.describing import describe_recording
    from alvinn.cli.footage import open_footage
    from alvinn.cockpit.loop import run
    from alvinn.cockpit.review import ONLY_READ, Review
    from alvinn.data.marking import marked, seconds_range
    from alvinn.data.recording import Recording
    from alvinn.data.store import BY_USER, set_erased
    from alvinn.driving.pilot import load_pilot
    from alvinn.importing import is_log
    from sim.window.display import open_window

    terminal = Terminal(as_json)
    file = None if is_log(path) else path
    if (erase or restore) and not file:
        raise InputError(f"{path}: {ONLY_READ}")
    footage = open_footage(terminal, path, [load_pilot(model)] if model else [])
    recording = footage.recording
    selected = seconds_range("--at", at, len(recording), recording.header.rate_hz) if at else None
    changes = [
        (rows.start, rows.stop, cause)
        for option, texts, cause in (("--erase", erase, BY_USER), ("--restore", restore, ""))
        for text in texts or ()
        for rows in marked(option, text, recording)
    ]
    if erase or restore:
        terminal.say(f"Changed {set_erased(path, changes)} frames.")
    elif len(recording) and not (headless or as_json):
        with open_window("alvinn review", "use --headless, --erase or --restore") as window:
            run(Review(file, footage, selected), window)
    recording = Recording.open(file) if file else recording
    if footage.played and (rows := recording.learnable[: len(footage.recording)].nonzero()[0]).size:
        errors = footage.played.steering[rows] - recording.steering[rows]
        terminal.say(f"The model's steering is off by {abs(errors).mean():.3f} on average.")
    terminal.result(describe_recording(terminal, path, recording))
