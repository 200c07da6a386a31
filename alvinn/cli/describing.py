"""Prints descriptions of recordings, models and scores."""

from pathlib import Path
from typing import Any

from alvinn.cli.terminal import Terminal, counts, figure
from alvinn.data.recording import Recording
from alvinn.data.summary import describe_geometry, geometry_facts, histogram, summarise
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.replay import FAILED, NOT_REPLAYED, PASSED
from alvinn.evaluation.scoring import Score, beats_constant
from alvinn.evaluation.verdict import describe_pace
from alvinn.model.retina import Retina
from alvinn.teaching.coach import advise

_MIRRORED = (
    "The network will not drive: the same steering turns the picture one way in this recording, and the other way in "
    "the lesson. The camera is mirrored or upside down, or the servo is reversed."
)


def describe_recording(terminal: Terminal, path: Path, recording: Recording) -> dict[str, Any]:
    """Print a summary of a recording, and return the same facts for `--json`."""
    s = summarise(recording)
    header = recording.header
    s["advice"] = advise([recording])
    heights = histogram(recording.steering[recording.learnable])
    bars = "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // max(heights.max(), 1))] for count in heights)
    ranges = [f"{start:.1f}:{stop:.1f}" for start, stop in s["erased_ranges"]]
    more = " ..." if len(ranges) > 20 else ""
    terminal.say(
        f"{path}: {s['frames']} frames, {s['seconds']:.1f} s at {s['rate_hz']:g} Hz; {s['camera']}",
        f"Steering: mean {s['steering_mean']:+.3f}, from {s['steering_min']:+.2f} to {s['steering_max']:+.2f}   "
        f"left |{bars}| right",
        *filter(None, [header.imported]),
        *(describe_geometry(header.geometry, header.source) if header.geometry else ()),
        f"Frames by driver: {counts(s['drivers'])}. By road type: {counts(s['roads'])}.",
        f"To learn from: {s['learnable_frames']} frames in {s['segments']} segment(s). "
        f"Standing or reversing: {s['standing_or_reversing']}. Erased: {counts(s['erased'])}.",
        *([f"Erased seconds: {' '.join(ranges[:20])}{more}"] if ranges else ()),
        *(s["advice"] or ["A good lesson: the recording is long enough, is steady, and bends both ways."]),
    )
    return s


def _describe_channel(number: int, channel: Retina) -> str:
    mix = ", ".join(f"{share:+.2f}" for share in channel.mix)
    lines = f", and keeps thin {'bright' if channel.lines > 0 else 'dark'} lines" if channel.lines else ""
    return f"Channel {number} of the retina mixes red, green and blue as {mix}{lines}."


def describe_model(terminal: Terminal, path: Path, pilot: Pilot) -> dict[str, Any]:
    """Print a summary of a model, and return its facts for `--json`."""
    notes = pilot.history.notes
    sizes = pilot.network.sizes
    errors = f"Held-out RMSE {figure(notes.held_out_rmse)}; constant steering gets {figure(notes.constant_rmse)}."
    head = "with a reconstruction head" if pilot.reconstructs else "with no reconstruction head, so no confidence"
    terminal.say(
        f"{path}: network '{pilot.name}', {'-'.join(map(str, sizes))}, {len(pilot.network.vector):,} weights",
        f"{pilot.code.units} steering unit(s), {head}; takes {pilot.source}",
        *pilot.imports,
        *(describe_geometry(pilot.geometry, pilot.source) if pilot.geometry else ()),
        *(_describe_channel(number, channel) for number, channel in enumerate(pilot.retina.channels, 1)),
        *(["The network sees only thin bright lines, such as paint."] if pilot.roi.lines else []),
        *describe_pace(pilot),
        f"Taught on {figure(notes.seconds, 0)} s of driving{f' in the {notes.car}' if notes.car else ''}.",
        "Test the model with `evaluate`." if notes.road_toml else errors,
    )
    values: dict[str, Any] = {
        "name": pilot.name,
        "road": pilot.road,
        "sizes": sizes,
        "pace": pilot.pace.kind if pilot.pace else None,
        "reconstruction": pilot.reconstructs,
    }
    values["geometry"] = pilot.geometry and geometry_facts(pilot.geometry, pilot.source)
    return values | {name: value for name, value in vars(notes).items() if not name.endswith("_toml")}


def describe_score(terminal: Terminal, result: Score) -> None:
    values = result.as_dict()
    replay = result.replay
    diagnosis = result.diagnosis
    terminal.say(f"Replay: {replay}." if replay else NOT_REPLAYED)
    if result.mirrored or replay:
        terminal.say(f"Verdict: {_MIRRORED if result.mirrored else PASSED if replay and replay.passed else FAILED}")
    terminal.say(*diagnosis.sentences, "")
    terminal.table(("worst seconds", "off by"), [(each, f"{each.error:.2f} {each.side}") for each in diagnosis.worst])
    terminal.say("")
    terminal.table(
        ("", "RMSE", "mean error", "correlation"),
        [
            ("networks", figure(values["rmse"]), figure(values["mae"]), figure(values["correlation"], 2)),
            (f"constant {result.constant:+.3f}", figure(values["baseline_rmse"]), figure(values["baseline_mae"]), "-"),
        ],
    )
    if pace := result.pace:
        what = "Speed, in m/s" if pace.kind == "speed" else "Throttle"
        terminal.say(f"{what}: RMSE {pace.rmse:.3f}, and the best constant's {pace.constant_rmse:.3f}.")
    shares = ", ".join(f"{name} {share:.0%}" for name, share in result.shares.items())
    terminal.say(
        f"Over {values['frames']} frames the arbiter chose: {shares}; it would hand back {result.handback_share:.0%}."
    )
    if not beats_constant(values["rmse"], values["baseline_rmse"]):
        remark = "This error is no better than a constant's."
        if replay and replay.passed:
            remark += " A network can score like this and still drive, if it corrects drift that its teacher allowed."
        terminal.say(remark)
