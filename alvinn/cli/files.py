"""The info, import and export commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from alvinn.cli.options import Force, Json, OutputPath, comma_list
from alvinn.cli.terminal import Terminal, checked, counts, default_output, figure, output_for
from alvinn.data.files import Output
from sim.errors import InputError

if TYPE_CHECKING:
    from alvinn.data.recording import Recording


def describe_recording(terminal: Terminal, path: Path, recording: "Recording") -> dict[str, Any]:
    from alvinn.data.summary import describe_geometry, erased_ranges, histogram, summarise

    s, header = summarise(recording), recording.header
    heights = histogram(recording.steering[recording.learnable])
    bars = "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // max(heights.max(), 1))] for count in heights)
    ranges = [f"{start:.1f}:{stop:.1f}" for start, stop in erased_ranges(recording)]
    terminal.say(
        f"{path}: {s['frames']} frames, {s['seconds']:.1f} s at {s['rate_hz']:g} Hz; {s['camera']}",
        f"Steering: mean {s['steering_mean']:+.3f}, from {s['steering_min']:+.2f} to {s['steering_max']:+.2f}   "
        f"left |{bars}| right",
        *filter(None, [header.imported]),
        *(describe_geometry(header.geometry, header.source) if header.geometry else ()),
        f"Frames by driver: {counts(s['drivers'])}. By road type: {counts(s['roads'])}.",
        f"To learn from: {s['learnable_frames']} frames in {s['segments']} segment(s). "
        f"Standing or reversing: {s['standing_or_reversing']}. Erased: {counts(s['erased'])}.",
        *([f"Erased seconds: {' '.join(ranges[:20])}{' ...' * (len(ranges) > 20)}"] if ranges else ()),
        *(s["lacks"] or ["It lacks nothing: it is long enough and bends both ways."]),
    )
    return s


def _is_model(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def info(
    path: Annotated[Path, Argument(metavar="FILE", help="A recording or a model.")], as_json: Json = False
) -> None:
    """Say what a recording holds and lacks, or what a model is."""
    from alvinn.calibration import calibrated
    from alvinn.cli.reading import open_recording
    from alvinn.data.summary import describe_geometry, geometry_facts
    from alvinn.pilot.model_file import load_pilot

    terminal = Terminal(as_json)
    if not _is_model(path):
        terminal.result(describe_recording(terminal, path, calibrated(open_recording(terminal, path))))
        return
    pilot = load_pilot(path)
    notes, sizes = pilot.history.notes, pilot.network.sizes
    errors = f"Held-out RMSE {figure(notes.held_out_rmse)}, a constant's {figure(notes.constant_rmse)}."
    head = "with a reconstruction head" if pilot.calibration else "with no reconstruction head, so no confidence"
    terminal.say(
        f"{path}: network '{pilot.name}', {'-'.join(map(str, sizes))}, {len(pilot.network.vector):,} weights",
        f"{pilot.code.units} steering unit(s), {head}; takes {pilot.source}",
        *pilot.imports,
        *(describe_geometry(pilot.geometry, pilot.source) if pilot.geometry else ()),
        *["It sees only thin bright lines, such as paint."] * pilot.gaze.lines,
        f"Taught on {figure(notes.seconds, 0)} s of driving.",
        "Test it with `evaluate`." if notes.road_toml else errors,
    )
    values: dict[str, Any] = {
        "name": pilot.name,
        "road": pilot.road,
        "sizes": sizes,
        "reconstruction": bool(pilot.calibration),
    }
    values["geometry"] = pilot.geometry and geometry_facts(pilot.geometry, pilot.source)
    terminal.result(values | {name: value for name, value in vars(notes).items() if name != "road_toml"})


def import_(
    path: Annotated[Path, Argument(help="A Udacity log, Donkey Car tub, data.txt set or CSV, or its folder.")],
    output: OutputPath = None,
    crop: Annotated[
        str | None, Option(metavar="TOP,BOTTOM[,LEFT,RIGHT]", help="The part to keep, from 0 to 1.")
    ] = None,
    steering_scale: Annotated[float | None, Option(help="Multiply the steering by this; negative swaps sides.")] = None,
    steering_centre: Annotated[float | None, Option(help="Subtract this from the steering first.")] = None,
    rate: Annotated[float | None, Option(help="Frames a second, in place of the log's clock.")] = None,
    horizon: Annotated[
        float | None, Option(metavar="SHARE", help="How far down the whole image it is, in place of what is found.")
    ] = None,
    preview: Annotated[Path | None, Option(help="The .png; by default, beside the recording.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Bring in a recording made by another tool, with a picture of what the network will see."""
    from alvinn.calibration import calibrate
    from alvinn.cli.reading import import_log
    from alvinn.data.summary import describe_geometry, summarise
    from alvinn.lab.preview import save_preview

    edges = None if crop is None else comma_list("--crop", crop, float, "0.35,1 or 0.35,1,0.1,0.9")
    stem = (path.resolve() if path.is_dir() else path.resolve().parent).name
    target, terminal = output_for(output, "recordings", stem, ".drive", force, [path]), Terminal(as_json)
    chosen = preview and checked(Output(preview, force), ".png", [path])
    terminal.say(f"Reading {path}")
    imported = import_log(
        terminal,
        path,
        crop=edges,
        steering_scale=steering_scale,
        steering_centre=steering_centre,
        rate_hz=rate,
        horizon=horizon,
    )
    geometry = calibrate(imported.recording)
    recording = imported.recording.with_header(geometry=geometry)
    recording.save(target)
    picture = chosen or Output(target.path.with_suffix(".png"), stem=target.path.stem)
    save_preview(imported, geometry, picture)
    summary = summarise(recording)
    terminal.say(*describe_geometry(geometry, recording.header.source))
    terminal.say(f"Wrote {target}. Check the horizon and the path in {picture}", *summary["lacks"])
    terminal.suggest("train", target)
    extra = {"format": imported.format, "skipped": imported.skipped, "notes": imported.notes}
    terminal.result(summary | extra | {"file": str(target), "preview": str(picture)})


def export(
    path: Annotated[Path, Argument(metavar="FILE", help="A model or a recording.")],
    output: OutputPath = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, or a recording as a folder of images with a CSV."""
    from alvinn.data.export import export_recording
    from alvinn.data.recording import Recording
    from alvinn.pilot.model_file import load_pilot

    terminal = Terminal(as_json)
    if _is_model(path):
        from alvinn.pilot.onnx_export import export_onnx

        pilot, target = load_pilot(path), output_for(output, "models", path.stem, ".onnx", force, [path])
        difference = export_onnx(pilot, target)
        terminal.say(f"Wrote {target}. onnxruntime agrees with the model to {difference:.1g}.")
        terminal.result({"file": str(target), "difference": difference})
    elif output and output.suffix.lower() == ".onnx":
        raise InputError(f"{path} is not an .npz model, and only a model is exported as ONNX")
    else:
        recording, target = (
            Recording.open(path),
            Output(output, force) if output else default_output("recordings", path.stem, ""),
        )
        count = export_recording(recording, target)
        terminal.say(f"Wrote {count} frames to {target}; {len(recording) - count} were erased or steered by a network.")
        terminal.result({"file": str(target), "frames": count})
