"""`alvinn explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alvinn.cli.options import Force, OutputPath
from alvinn.cli.terminal import Terminal, output_for


def explain(
    model: Annotated[Path, Argument(metavar="MODEL")],
    output: OutputPath = None,
    on: Annotated[Path | None, Option(metavar="RECORDING", help="Use its frames, not those kept in the model.")] = None,
    force: Force = False,
) -> None:
    """Write one HTML page that shows a network's insides, and follows a frame through it and back."""
    from alvinn.cli.reading import open_recording
    from alvinn.driving.pilot import load_pilot
    from alvinn.teaching.explain import explain as explain_pilot

    pilot, terminal = load_pilot(model), Terminal()
    path = output_for(output, "reports", model.stem, ".html", force)
    page = explain_pilot(pilot, open_recording(terminal, on, [pilot]).recording if on else None)
    page.save(path)
    terminal.say(f"Wrote {path}; open it in a browser.")
