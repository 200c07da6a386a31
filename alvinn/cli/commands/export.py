"""`alvinn export`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from alvinn.cli.options import Force, Json, OutputPath
from alvinn.cli.terminal import Terminal, default_output, output_for
from alvinn.data.files import Output
from sim.errors import InputError


def _export_model(terminal: Terminal, path: Path, output: Path | None, force: bool) -> None:
    from alvinn.deploy.onnx_export import export_onnx, left_out
    from alvinn.driving.pilot import load_pilot

    pilot = load_pilot(path)
    target = output_for(output, "models", path.stem, ".onnx", force)
    result: dict[str, Any] = {"difference": export_onnx(pilot, target), "file": str(target)}
    terminal.say(f"Wrote {target}, for 30×32 frames. onnxruntime agrees with the model to {result['difference']:.1g}.")
    if pilot.source.has_detail or pilot.source.rotation:
        stem = f"{target.path.stem}-image"
        whole = Output(target.path.with_stem(stem), force, stem)
        difference = export_onnx(pilot, whole, full_size=True)
        steps = "turns and crops" if pilot.source.rotation else "crops"
        terminal.say(
            f"Wrote {whole}, for the camera's own {pilot.source.columns}×{pilot.source.rows} images; it agrees to "
            f"{difference:.1g}. Use this file on a car: it {steps} the images itself"
            + (", and sees thin lines that a 30×32 frame has lost." if pilot.roi.lines else ".")
        )
        result["image_file"] = str(whole)
    terminal.say(*left_out(pilot))
    terminal.result(result | {"leaves_out": left_out(pilot)})


def export(
    path: Annotated[Path, Argument(metavar="FILE", help="A model or a recording.")],
    output: OutputPath = None,
    tub: Annotated[bool, Option("--tub", help="Write a recording as a Donkey Car tub.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, or a recording as a folder of images with a CSV, or as a tub."""
    from alvinn.data.export import export_recording
    from alvinn.data.recording import Recording

    terminal = Terminal(as_json)
    if path.suffix.lower() == ".npz":
        if tub:
            raise InputError(f"{path} is a model, and only a recording is exported as a tub")
        _export_model(terminal, path, output, force)
    elif output and output.suffix.lower() == ".onnx":
        raise InputError(f"{path} is not an .npz model, and only a model is exported as ONNX")
    else:
        recording = Recording.open(path)
        target = Output(output, force) if output else default_output("recordings", path.stem, "")
        count = export_recording(recording, target, tub)
        terminal.say(f"Wrote {count} frames to {target}; {len(recording) - count} were erased or steered by a network.")
        terminal.result({"file": str(target), "frames": count})
