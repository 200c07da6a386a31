"""The review screen: scrub through a recording, and erase or restore parts of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame

from alvinn.cockpit.canvas import BACKGROUND, FAINT, PANEL, WARNING, Box, Canvas
from alvinn.cockpit.panels import draw_histogram
from alvinn.cockpit.player import DETAIL_S, MOVING_KEYS, Footage, Player, Trace
from alvinn.data.recording import Recording
from alvinn.data.store import BY_USER, set_erased
from alvinn.data.summary import histogram, shortcomings
from sim.errors import InputError

DETAIL: Box = (690, 64, 568, 208)
_KEYS = [("M", "mark, then move to select"), ("Right drag", "select"), ("E", "erase"), ("R", "restore")]
ONLY_READ = "A log is never changed: `import` it, and erase frames in the .drive file."


class Review(Player):
    timeline = (22, 530, 1236, 116)

    def __init__(self, path: Path | None, footage: Footage, selected: range | None = None) -> None:
        """With no `path` to a .drive file, nothing can be erased."""
        super().__init__(footage, selected.start if selected else 0)
        self.path = path
        self.mark = selected[-1] if selected else None  # one end of the selection; the current frame is the other
        self._notice = "Erased frames stay in the file and can be restored." if path else ONLY_READ
        self._show(footage.recording)

    def _show(self, recording: Recording) -> None:
        self.recording, self._learnable = recording, recording.learnable
        self._counts = histogram(recording.steering[self._learnable])
        self._shortcomings = shortcomings(recording)

    def _selection(self) -> tuple[int, int]:
        other = self.index if self.mark is None else self.mark
        return min(self.index, other), max(self.index, other) + 1

    def _erase_or_restore(self, path: Path, cause: str) -> None:
        """Erase the selected frames with this cause, or restore them if the cause is empty."""
        start, stop = self._selection()
        try:
            changed = set_erased(path, [(start, stop, cause)])
        except InputError as error:
            self._notice = str(error)
            return
        erased = self.recording.erased.copy()
        erased[start:stop] = [(old or cause) if cause else "" for old in erased[start:stop]]
        self._show(replace(self.recording, erased=erased))
        self._notice = f"{'Erased' if cause else 'Restored'} {changed} frames, and saved."
        self.mark = None

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        super().handle(event, canvas)
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_RIGHT and self._dragging:
            self.mark = self.index

    def press(self, key: int) -> None:
        super().press(key)
        if key == pygame.K_m:
            self.mark = self.index if self.mark is None else None
        elif key in (pygame.K_e, pygame.K_r) and self.path:
            self._erase_or_restore(self.path, BY_USER if key == pygame.K_e else "")

    def draw_trace(self, canvas: Canvas, box: Box, shown: range, traces: list[Trace] | None = None) -> None:
        super().draw_trace(canvas, box, shown, traces)
        if self.mark is not None:
            start, stop = self.across(box, shown, np.array(self._selection())).tolist()
            canvas.box((start, box[1], max(stop - start, 2), box[3]), WARNING, outline=2)

    def _draw_frame(self, canvas: Canvas) -> None:
        recording, index, played = self.recording, self.index, self.footage.played
        canvas.text(self.footage.name, 22, 28, 14, bold=True, room=636)
        self.draw_picture(canvas, (22, 46, 636, 378))
        values = {"steering": recording.steering, **({"model": played.steering} if played else {})}
        values |= {"speed": recording.speed, "throttle": recording.throttle}
        known = (f"{name} {each[index]:+.2f}" for name, each in values.items() if np.isfinite(each[index]))
        canvas.text(f"{index / recording.header.rate_hz:.1f} s, frame {index}: {', '.join(known)}", 22, 442, 14)
        if recording.erased[index]:
            canvas.text(f"ERASED: {recording.erased[index]}", 22, 466, 14, WARNING, bold=True, room=636)
        else:
            driver = f"driver: {recording.driver[index]}" if recording.driver[index] != "unknown" else ""
            facts = [driver, recording.road[index], "" if self._learnable[index] else "not learned from"]
            canvas.text(", ".join(filter(None, facts)), 22, 466, 14, FAINT, room=636)

    def draw(self, canvas: Canvas) -> None:
        canvas.surface.fill(BACKGROUND)
        for box in ((10, 10, 660, 476), (678, 10, 592, 274), (926, 292, 344, 194), (10, 494, 1260, 190)):
            canvas.box(box, PANEL, 8)
        self._draw_frame(canvas)
        canvas.text(f"Steering over {DETAIL_S} s (up is right)", 690, 28, 13, bold=True)
        self.draw_legend(canvas, 1258, 50)
        self.draw_trace(canvas, DETAIL, self.around())
        draw_histogram(canvas, self._counts, (678, 292, 240, 194), "Steering to learn from")
        canvas.text("What the recording lacks", 938, 309, 13, bold=True)
        for row, lack in enumerate(self._shortcomings or ["Nothing: it is long enough and bends both ways."]):
            short = lack.split(". ")[0].split(": a ")[0].split(": check")[0].rstrip(".")
            canvas.text(f"{short}.", 938, 338 + 24 * row, 12, FAINT, room=328)

        canvas.text("The whole recording", 22, 512, 13, bold=True)
        canvas.text(self._notice, 1258, 512, 13, WARNING, anchor="midright", room=1000)
        self.draw_trace(canvas, self.timeline, range(len(self.recording)))
        for share, anchor in ((0, "midleft"), (0.25, "center"), (0.5, "center"), (0.75, "center"), (1, "midright")):
            x = self.timeline[0] + share * self.timeline[2]
            canvas.text(f"{share * self.recording.seconds:.1f} s", x, 665, 12, FAINT, anchor=anchor)
        canvas.keys([*MOVING_KEYS, *(_KEYS if self.path else ()), ("Esc", "quit")], 12, 702)
