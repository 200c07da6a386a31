"""`alvinn explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alvinn.cli.options import Force, OutputPath
from alvinn.cli.terminal import Terminal, output_for


def explain(
    model: Annotated[Path, Argument(metavar="MODEL")],
    output: OutputPath = None,
    on: Annotated[
        Path | None, Option(metavar="RECORDING", help="Use this recording's frames, not those kept in the model.")
    ] = None,
    force: Force = False,
) -> None:
    """Write an HTML page that shows the inside of a network, and follows one frame forward and backward through it."""
    from alvinn.cli.reading import open_recording
    from alvinn.driving.pilot import load_pilot
    from alvinn.teaching.explain import explain as explain_pilot

    pilot = load_pilot(model)
    terminal = Terminal()
    path = output_for(output, "reports", model.stem, ".html", force)
    page = explain_pilot(pilot, open_recording(terminal, on, [pilot]).recording if on else None)
    page.save(path)
    terminal.say(f"Wrote {path}; open it in a browser.")
