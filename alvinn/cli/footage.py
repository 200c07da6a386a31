"""Networks on a recording, for `watch --on` and `review`."""

from collections.abc import Sequence
from pathlib import Path

from alvinn.cli.options import NO_CONFIDENCE, VIDEO_S
from alvinn.cli.reading import open_recording
from alvinn.cli.terminal import Terminal, progress_bar
from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.loop import run
from alvinn.cockpit.playback import Playback
from alvinn.cockpit.player import Footage
from alvinn.cockpit.video import Film
from alvinn.data.marking import seconds_range
from alvinn.data.summary import ranges_of
from alvinn.driving.open_loop import play
from alvinn.driving.pilot import Pilot
from sim.errors import InputError, check_range
from sim.window.display import open_window


def open_footage(terminal: Terminal, path: Path, pilots: Sequence[Pilot], delay_s: float = 0.0) -> Footage:
    recording, seen, imported = open_recording(terminal, path, pilots)
    played = play(seen, delay_s) if seen and len(recording) else None
    return Footage(path.resolve().name, recording, played, imported.whole if imported else None)


def watch_recording(
    terminal: Terminal,
    path: Path,
    pilots: Sequence[Pilot],
    film: Film | None,
    at: str | None,
    seconds: float | None,
    delay_s: float,
    headless: bool,
) -> None:
    footage = open_footage(terminal, path, pilots, delay_s)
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
    if not pilots[0].reconstructs:
        terminal.say(NO_CONFIDENCE)
    terminal.say(f"It would hand back {handed.mean():.0%} of the time{', at seconds ' * bool(ranges)}{listed}")
    result = {"frames": len(frames), "handback_share": float(handed.mean()), "hand_backs": ranges}
    terminal.result(result | ({"file": str(film.output)} if film else {}))
