"""`alvinn import`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alvinn.cli.options import Force, Json, OutputPath, comma_list
from alvinn.cli.terminal import Terminal, checked, output_for
from alvinn.data.files import Output


def import_(
    path: Annotated[
        Path, Argument(help="A folder or archive of pictures or video with a log; or the log, or the video.")
    ],
    output: OutputPath = None,
    crop: Annotated[
        str | None, Option(metavar="TOP,BOTTOM[,LEFT,RIGHT]", help="The part of each picture to keep, from 0 to 1.")
    ] = None,
    rotate: Annotated[
        int, Option(metavar="90|180|270", help="Turn the pictures clockwise, before any crop.", show_default=False)
    ] = 0,
    steering_scale: Annotated[float | None, Option(help="Multiply the steering by this; negative swaps sides.")] = None,
    steering_centre: Annotated[float | None, Option(help="Subtract this from the steering first.")] = None,
    rate: Annotated[float | None, Option(help="Frames a second, in place of the log's clock.")] = None,
    horizon: Annotated[
        float | None,
        Option(metavar="SHARE", help="How far down the whole image the horizon is, from 0 to 1; found by default."),
    ] = None,
    columns: Annotated[
        str, Option(metavar="image=NAME,steering=NAME,...", help="Which column is which, by name or by number from 1.")
    ] = "",
    preview: Annotated[Path | None, Option(help="The .png to write; by default, beside the recording.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Import a recording made by another tool, and write a preview of what the network will see."""
    from alvinn.calibration import calibrate
    from alvinn.cli.reading import import_log
    from alvinn.data.source import ImportOptions
    from alvinn.data.summary import describe_geometry, summarise
    from alvinn.importing import Container
    from alvinn.reports.preview import save_preview

    edges = None if crop is None else comma_list("--crop", crop, float, "0.35,1 or 0.35,1,0.1,0.9")
    terminal = Terminal(as_json)
    ImportOptions("", steering_scale, steering_centre, rate, horizon)  # a bad number is refused before any unpacking
    container = Container(path)
    target = output_for(output, "recordings", container.name, ".drive", force)
    chosen = preview and checked(Output(preview, force), ".png")
    terminal.say(f"Reading {path}")
    imported = import_log(
        terminal,
        container,
        crop=edges,
        rotate=rotate,
        steering_scale=steering_scale,
        steering_centre=steering_centre,
        rate_hz=rate,
        horizon=horizon,
        columns=columns,
    )
    recording = imported.recording
    if chosen:
        chosen.check()  # check again, because the preview's path may be one of the pictures that were just read
    recording.save(target)
    picture = chosen or Output(target.path.with_suffix(".png"), stem=target.path.stem)
    save_preview(imported, picture)
    summary = summarise(recording)
    terminal.say(*describe_geometry(calibrate(recording), recording.header.source))
    terminal.say(f"Wrote {target}. Check the horizon and the path in {picture}", *summary["lacks"])
    terminal.suggest("train", target)
    extra = {"format": imported.format, "skipped": imported.skipped, "notes": imported.notes}
    terminal.result(summary | extra | {"file": str(target), "preview": str(picture)})
