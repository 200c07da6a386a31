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
    from alvinn.data.summary import describe_geometry, histogram, summarise
    from alvinn.lab.coach import advise

    s, header = summarise(recording), recording.header
    s["advice"] = advise([recording])
    heights = histogram(recording.steering[recording.learnable])
    bars = "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // max(heights.max(), 1))] for count in heights)
    ranges = [f"{start:.1f}:{stop:.1f}" for start, stop in s["erased_ranges"]]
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
        *(s["advice"] or ["A good lesson: it is long enough, steady, and bends both ways."]),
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
    from alvinn.lab.verdict import describe_pace
    from alvinn.pilot.pilot import load_pilot

    terminal = Terminal(as_json)
    if not _is_model(path):
        terminal.result(describe_recording(terminal, path, calibrated(open_recording(terminal, path).recording)))
        return
    pilot = load_pilot(path)
    notes, sizes = pilot.history.notes, pilot.network.sizes
    errors = f"Held-out RMSE {figure(notes.held_out_rmse)}, a constant's {figure(notes.constant_rmse)}."
    head = "with a reconstruction head" if pilot.familiarity else "with no reconstruction head, so no confidence"
    terminal.say(
        f"{path}: network '{pilot.name}', {'-'.join(map(str, sizes))}, {len(pilot.network.vector):,} weights",
        f"{pilot.code.units} steering unit(s), {head}; takes {pilot.source}",
        *pilot.imports,
        *(describe_geometry(pilot.geometry, pilot.source) if pilot.geometry else ()),
        *["It sees only thin bright lines, such as paint."] * pilot.gaze.lines,
        *["A second network, with an unlike retina, steers with it and checks it."] * bool(pilot.checks.witness),
        *describe_pace(pilot),
        f"Taught on {figure(notes.seconds, 0)} s of driving{f' in the {notes.car}' if notes.car else ''}.",
        "Test it with `evaluate`." if notes.road_toml else errors,
    )
    values: dict[str, Any] = {
        "name": pilot.name,
        "road": pilot.road,
        "sizes": sizes,
        "pace": pilot.pace.kind if pilot.pace else None,
        "reconstruction": bool(pilot.familiarity),
    }
    values["geometry"] = pilot.geometry and geometry_facts(pilot.geometry, pilot.source)
    terminal.result(values | {name: value for name, value in vars(notes).items() if not name.endswith("_toml")})


def import_(
    path: Annotated[
        Path, Argument(help="A folder or archive of pictures or video with a log; or the log, or the video.")
    ],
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
    columns: Annotated[
        str, Option(metavar="image=NAME,steering=NAME,...", help="Which column is which, by name or by number from 1.")
    ] = "",
    preview: Annotated[Path | None, Option(help="The .png; by default, beside the recording.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Bring in a recording made by another tool, with a picture of what the network will see."""
    from alvinn.calibration import calibrate
    from alvinn.cli.reading import import_log
    from alvinn.data.summary import describe_geometry, summarise
    from alvinn.importing import Container
    from alvinn.lab.preview import save_preview

    edges = None if crop is None else comma_list("--crop", crop, float, "0.35,1 or 0.35,1,0.1,0.9")
    stem = Container.name_of(path)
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
        columns=columns,
    )
    recording = imported.recording
    recording.save(target)
    picture = chosen or Output(target.path.with_suffix(".png"), stem=target.path.stem)
    save_preview(imported, picture)
    summary = summarise(recording)
    terminal.say(*describe_geometry(calibrate(recording), recording.header.source))
    terminal.say(f"Wrote {target}. Check the horizon and the path in {picture}", *summary["lacks"])
    terminal.suggest("train", target)
    extra = {"format": imported.format, "skipped": imported.skipped, "notes": imported.notes}
    terminal.result(summary | extra | {"file": str(target), "preview": str(picture)})


def _export_model(terminal: Terminal, path: Path, output: Path | None, force: bool) -> None:
    from alvinn.pilot.onnx_export import export_onnx, left_out
    from alvinn.pilot.pilot import load_pilot

    pilot, target = load_pilot(path), output_for(output, "models", path.stem, ".onnx", force, [path])
    result: dict[str, Any] = {"difference": export_onnx(pilot, target), "file": str(target)}
    terminal.say(f"Wrote {target}, for 30×32 frames. onnxruntime agrees with the model to {result['difference']:.1g}.")
    if pilot.source.has_detail:
        stem = f"{target.path.stem}-image"
        difference = export_onnx(pilot, whole := Output(target.path.with_stem(stem), force, stem), full_size=True)
        terminal.say(
            f"Wrote {whole}, for the camera's own {pilot.source.columns}×{pilot.source.rows} images; it agrees to "
            f"{difference:.1g}. Use that one on a car: it crops for itself"
            + (", and sees thin lines that a frame has lost." if pilot.gaze.lines else ".")
        )
        result["image_file"] = str(whole)
    terminal.say(*left_out(pilot))
    terminal.result(result | {"leaves_out": left_out(pilot)})


def export(
    path: Annotated[Path, Argument(metavar="FILE", help="A model or a recording.")],
    output: OutputPath = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, or a recording as a folder of images with a CSV."""
    from alvinn.data.export import export_recording
    from alvinn.data.recording import Recording

    terminal = Terminal(as_json)
    if _is_model(path):
        _export_model(terminal, path, output, force)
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
