"""Looking at a recording: the review command, and `watch --on`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from alvinn.cli.options import NO_CONFIDENCE, Headless, Json
from alvinn.cli.terminal import Terminal, progress_bar
from sim.errors import InputError, check_range

if TYPE_CHECKING:
    from alvinn.cockpit.player import Footage
    from alvinn.cockpit.video import Film
    from alvinn.pilot.pilot import Pilot

VIDEO_S = 10.0
_RULE_HELP = "Seconds, or a rule: slow[:SHARE], takeover[:SECONDS], stop[:SECONDS] or sharp[:STEERING]."


def _footage(terminal: Terminal, path: Path, pilots: Sequence["Pilot"], delay_s: float = 0.0) -> "Footage":
    from alvinn.cli.reading import open_recording
    from alvinn.cockpit.player import Footage
    from alvinn.pilot.playing import play

    recording, seen, imported = open_recording(terminal, path, pilots)
    played = play(seen, delay_s) if seen and len(recording) else None
    return Footage(path.resolve().name, recording, played, imported.whole if imported else None)


def watch_recording(
    terminal: Terminal,
    path: Path,
    pilots: Sequence["Pilot"],
    film: "Film | None",
    at: str | None,
    seconds: float | None,
    delay_s: float,
    headless: bool,
) -> None:
    from alvinn.cockpit.canvas import Canvas
    from alvinn.cockpit.loop import run
    from alvinn.cockpit.playback import Playback
    from alvinn.data.marking import seconds_range
    from alvinn.data.summary import ranges_of
    from sim.window.display import open_window

    footage = _footage(terminal, path, pilots, delay_s)
    if not (played := footage.played):
        raise InputError(f"{path} has no frames")
    rate_hz, frames = footage.recording.header.rate_hz, seconds_range("--at", at or ":", footage.recording)
    if seconds is None and film and film.is_animation and not (at or "").partition(":")[2]:
        seconds = VIDEO_S
    if seconds is not None:
        check_range("seconds", seconds, 0.01, 1e6)
        frames = frames[: max(round(seconds * rate_hz), 1)]
    screen = Playback(footage, frames.start, with_keys=not film)
    if film:

        def draw(canvas: Canvas, index: int) -> None:
            screen.go(index)
            screen.draw(canvas)

        with progress_bar("Filming") as progress:
            film.write(draw, frames, rate_hz, progress)
        terminal.say(f"Wrote {film.output}: seconds {frames.start / rate_hz:.1f} to {frames.stop / rate_hz:.1f}.")
    elif not headless:
        with open_window("alvinn", "add --video FILE to film it") as window:
            run(screen, window)
    handed = played.hand_back[frames.start : frames.stop]
    ranges = [[frames.start / rate_hz + each for each in span] for span in ranges_of(handed, rate_hz)]
    listed = " ".join(f"{start:.1f}:{stop:.1f}" for start, stop in ranges[:20]) + " ..." * (len(ranges) > 20)
    if not pilots[0].familiarity:
        terminal.say(NO_CONFIDENCE)
    terminal.say(f"It would hand back {handed.mean():.0%} of the time{', at seconds ' * bool(ranges)}{listed}")
    result = {"frames": len(frames), "handback_share": float(handed.mean()), "hand_backs": ranges}
    terminal.result(result | ({"file": str(film.output)} if film else {}))


def review(
    path: Annotated[Path, Argument(metavar="RECORDING", help="A .drive file; or a log, only to look at.")],
    model: Annotated[Path | None, Option(help="Show this model's steering too.")] = None,
    at: Annotated[str | None, Option(metavar="START:END", help="Open with these seconds selected.")] = None,
    erase: Annotated[list[str] | None, Option(metavar="START:END|RULE", help=f"{_RULE_HELP} No window.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="START:END|RULE", help="Done after any --erase.")] = None,
    headless: Headless = False,
    as_json: Json = False,
) -> None:
    """Look through a recording, and erase or restore parts of it."""
    from alvinn.cli.files import describe_recording
    from alvinn.cockpit.loop import run
    from alvinn.cockpit.review import ONLY_READ, Review
    from alvinn.data.marking import marked, seconds_range
    from alvinn.data.recording import Recording
    from alvinn.data.store import BY_USER, set_erased
    from alvinn.importing import is_log
    from alvinn.pilot.pilot import load_pilot
    from sim.window.display import open_window

    terminal, file = Terminal(as_json), None if is_log(path) else path
    if (erase or restore) and not file:
        raise InputError(f"{path}: {ONLY_READ}")
    footage = _footage(terminal, path, [load_pilot(model)] if model else [])
    recording = footage.recording
    selected = seconds_range("--at", at, recording) if at else None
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
