"""`alvinn info`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from alvinn.cli.options import Json
from alvinn.cli.terminal import Terminal


def info(
    path: Annotated[Path, Argument(metavar="FILE", help="A recording or a model.")], as_json: Json = False
) -> None:
    """Describe a model, or say what a recording holds and what it lacks."""
    from alvinn.calibration import calibrated
    from alvinn.cli.describing import describe_model, describe_recording
    from alvinn.cli.reading import open_recording
    from alvinn.driving.pilot import load_pilot

    terminal = Terminal(as_json)
    if path.suffix.lower() == ".npz":
        terminal.result(describe_model(terminal, path, load_pilot(path)))
    else:
        terminal.result(describe_recording(terminal, path, calibrated(open_recording(terminal, path).recording)))
