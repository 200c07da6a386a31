"""Plays a recording to networks and shows how they would steer, for `watch --on` and `review`."""

from collections.abc import Sequence
from pathlib import Path

from alvinn.cli.options import NO_CONFIDENCE, VIDEO_S
from alvinn.cli.reading import open_recording
from alvinn.cli.terminal import Terminal, progress_bar
from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.loop import run
from alvinn.cockpit.playback import Playback
from alvinn.cockpit.player import DETAIL_S, Footage
from alvinn.cockpit.video import Film
from alvinn.data.marking import seconds_range
from alvinn.data.summary import ranges_of
from alvinn.driving.open_loop import play
from alvinn.driving.pilot import Pilot
from alvinn.importing import Rows
from sim.errors import InputError, check_range
from sim.window.display import open_window


def open_footage(
    terminal: Terminal, path: Path, pilots: Sequence[Pilot], delay_s: float = 0.0, rows: Rows | None = None
) -> Footage:
    """Open a recording, and play it to the pilots. With `rows`, the footage may hold only the chosen frames."""
    recording, seen, imported = open_recording(terminal, path, pilots, rows)
    played = play(seen, delay_s) if seen and len(recording) else None
    whole, first = (imported.whole, imported.first) if imported else (None, 0)
    return Footage(path.resolve().name, recording, played, whole, first)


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
    """Show the pilots on a recording, in a window or a video unless headless, and report where they would hand back."""
    if seconds is None and film and film.is_animation and not (at or "").partition(":")[2]:
        seconds = VIDEO_S
    if seconds is not None:
        check_range("seconds", seconds, 0.01, 1e6)

    def asked(count: int, rate_hz: float) -> range:
        frames = seconds_range("--at", at or ":", count, rate_hz)
        return frames if seconds is None else frames[: max(round(seconds * rate_hz), 1)]

    def needed(count: int, rate_hz: float) -> range:
        """Add a margin to the frames asked for. The arbiter needs some before them, and the screen shows some after."""
        frames = asked(count, rate_hz)
        margin = round(DETAIL_S / 2 * rate_hz)
        return range(max(frames.start - margin, 0), min(frames.stop + margin, count))

    footage = open_footage(terminal, path, pilots, delay_s, needed if film or headless else None)
    if not (played := footage.played):
        raise InputError(f"{path} has no frames")
    rate_hz = footage.recording.header.rate_hz
    first = footage.first
    frames = asked(first + len(footage.recording), rate_hz)
    screen = Playback(footage, frames.start - first, with_keys=not film)
    if film:

        def draw(canvas: Canvas, index: int) -> None:
            screen.go(index - first)
            screen.draw(canvas)

        with progress_bar("Filming") as progress:
            film.write(draw, frames, rate_hz, progress)
        terminal.say(f"Wrote {film.output}: seconds {frames.start / rate_hz:.1f} to {frames.stop / rate_hz:.1f}.")
    elif not headless:
        with open_window("alvinn", "add --video FILE to film it") as window:
            run(screen, window)
    handed = played.hand_back[frames.start - first : frames.stop - first]
    ranges = [[frames.start / rate_hz + each for each in span] for span in ranges_of(handed, rate_hz)]
    listed = " ".join(f"{start:.1f}:{stop:.1f}" for start, stop in ranges[:20])
    if len(ranges) > 20:
        listed += " ..."
    if not pilots[0].reconstructs:
        terminal.say(NO_CONFIDENCE)
    when = f", at seconds {listed}" if ranges else ""
    terminal.say(f"The arbiter would hand back {handed.mean():.0%} of the time{when}")
    result = {"frames": len(frames), "handback_share": float(handed.mean()), "hand_backs": ranges}
    terminal.result(result | ({"file": str(film.output)} if film else {}))
