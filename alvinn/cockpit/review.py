"""The review screen: scrub through a recording, and erase or restore parts of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame

from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PANEL, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.controls import key_of
from alvinn.cockpit.panels import draw_histogram
from alvinn.data.recording import Recording
from alvinn.data.store import BY_USER, set_erased
from alvinn.data.summary import histogram, shortcomings
from sim.arrays import Array
from sim.errors import InputError

DETAIL_S = 20
DETAIL: Box = (490, 46, 768, 226)
WHOLE: Box = (22, 530, 1236, 116)
_KEYS = [
    *(("← →", "frame"), ("↑ ↓", "5 s"), ("Space", "play"), ("M", "mark, then move to select")),
    *(("Drag", "scrub"), ("Right drag", "select"), ("E", "erase"), ("R", "restore"), ("Esc", "quit")),
]
_HELD_S = 0.3  # an arrow key held this long scrubs on


class Review:
    def __init__(self, path: Path, recording: Recording, prediction: Array | None = None) -> None:
        self.path, self.prediction = path, prediction
        self.running, self.playing = True, False
        self.position = 0.0
        self.mark: int | None = None
        self._held, self._held_s = 0, 0.0
        self._dragging = False
        self._notice = "Erased frames stay in the file and can be restored."
        self._show(recording)

    def _show(self, recording: Recording) -> None:
        self.recording, self._learnable = recording, recording.learnable
        self._counts, self._lacks = histogram(recording.steering[self._learnable]), shortcomings(recording)

    @property
    def index(self) -> int:
        return int(self.position)

    def _go(self, position: float) -> None:
        self.position = float(np.clip(position, 0, len(self.recording) - 1))

    def _selection(self) -> tuple[int, int]:
        other = self.index if self.mark is None else self.mark
        return min(self.index, other), max(self.index, other) + 1

    def _set(self, cause: str) -> None:
        start, stop = self._selection()
        try:
            changed = set_erased(self.path, [(start, stop, cause)])
        except InputError as error:
            self._notice = str(error)
            return
        erased = self.recording.erased.copy()
        erased[start:stop] = [(old or cause) if cause else "" for old in erased[start:stop]]
        self._show(replace(self.recording, erased=erased))
        self._notice, self.mark = f"{'Erased' if cause else 'Restored'} {changed} frames, and saved.", None

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        timeline = canvas.rect(WHOLE)
        if event.type == pygame.KEYDOWN:
            self._press(key_of(event))
        elif event.type in (pygame.KEYUP, pygame.WINDOWFOCUSLOST):
            self._held = 0
        elif event.type == pygame.MOUSEBUTTONUP:
            self._dragging = False
        elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            button = getattr(event, "button", None)
            grabbed = button in (pygame.BUTTON_LEFT, pygame.BUTTON_RIGHT) and timeline.collidepoint(event.pos)
            self._dragging |= grabbed
            if self._dragging:
                self._go((event.pos[0] - timeline.left) / timeline.width * len(self.recording))
            if grabbed and button == pygame.BUTTON_RIGHT:
                self.mark = self.index

    def _press(self, key: int) -> None:
        if key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._held, self._held_s = (1 if key == pygame.K_RIGHT else -1), 0.0
            self._go(self.index + self._held)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self._go(self.index + 5 * self.recording.header.rate_hz * (1 if key == pygame.K_UP else -1))
        elif key in (pygame.K_HOME, pygame.K_END):
            self._go(0 if key == pygame.K_HOME else len(self.recording))
        elif key == pygame.K_SPACE:
            self.playing = not self.playing
        elif key == pygame.K_m:
            self.mark = self.index if self.mark is None else None
        elif key in (pygame.K_e, pygame.K_r):
            self._set(BY_USER if key == pygame.K_e else "")
        elif key == pygame.K_ESCAPE:
            self.running = False

    def advance(self, seconds: float, canvas: Canvas) -> None:
        self._held_s += seconds
        pace = 3 * self._held if self._held and self._held_s > _HELD_S else self.playing
        self._go(self.position + pace * seconds * self.recording.header.rate_hz)
        self._draw(canvas)

    def _trace(self, canvas: Canvas, box: Box, first: int, count: int) -> None:
        left, top, width, height = box

        def x(index: Array | float) -> Array:
            return np.asarray(left + (np.clip(index, first, first + count) - first) * width / count)

        rows = np.arange(max(first, 0), min(first + count, len(self.recording)))
        edges = rows[0] + np.flatnonzero(np.diff(~self._learnable[rows], prepend=False, append=False))
        for start, stop in x(edges).reshape(-1, 2).tolist():
            canvas.box((start, top, max(stop - start, 1.5), height), LINE)
        canvas.line([(left, top + height / 2), (left + width, top + height / 2)], FAINT)
        rows = rows[:: -(-len(rows) // 2500)]
        for steering, colour, thick in ((self.recording.steering, PERSON, 2), (self.prediction, NETWORK, 1)):
            if steering is not None:
                canvas.line(np.column_stack([x(rows), top + height / 2 * (1 - 0.96 * steering[rows])]), colour, thick)
        if self.mark is not None:
            start, stop = x(np.array(self._selection())).tolist()
            canvas.box((start, top, max(stop - start, 2), height), WARNING, outline=2)
        canvas.line([(float(x(self.index)), top), (float(x(self.index)), top + height)], TEXT, 2)

    def _draw(self, canvas: Canvas) -> None:
        recording, index, rate_hz = self.recording, self.index, self.recording.header.rate_hz
        canvas.surface.fill(BACKGROUND)
        for box in ((10, 10, 460, 476), (478, 10, 792, 274), (878, 292, 392, 194), (10, 494, 1260, 190)):
            canvas.box(box, PANEL, 8)
        canvas.text(self.path.name, 22, 28, 14, bold=True, room=436)
        canvas.picture(recording.frames[index], (40, 46, 400, 375))
        said = "" if self.prediction is None else f", model {self.prediction[index]:+.2f}"
        canvas.text(
            f"{index / rate_hz:.1f} s, frame {index}: steering {recording.steering[index]:+.2f}{said}", 22, 442, 14
        )
        if recording.erased[index]:
            canvas.text(f"ERASED: {recording.erased[index]}", 22, 466, 14, WARNING, bold=True, room=436)
        else:
            facts = [
                f"driver: {recording.driver[index]}",
                recording.road[index],
                "not learned from" * (not self._learnable[index]),
            ]
            canvas.text(", ".join(filter(None, facts)), 22, 466, 14, FAINT, room=436)

        canvas.text(f"Steering over {DETAIL_S} s (up is right)", 490, 28, 13, bold=True)
        canvas.text("━ recorded", 860, 28, 12, PERSON)
        canvas.text("─ model" * (self.prediction is not None), 960, 28, 12, NETWORK)
        canvas.box((1046, 21, 14, 14), LINE)
        canvas.text("erased or not learned from", 1066, 28, 12, FAINT)
        span = round(DETAIL_S * rate_hz)
        self._trace(canvas, DETAIL, index - span // 2, span)
        draw_histogram(canvas, self._counts, (478, 292, 392, 194), "Steering that is learned from")
        canvas.text("What it lacks", 890, 309, 13, bold=True)
        for row, lack in enumerate(self._lacks or ["Nothing: it is long enough and bends both ways."]):
            canvas.text(
                lack.split(". ")[0].split(": a ")[0].rstrip(".") + ".", 890, 338 + 24 * row, 12, FAINT, room=372
            )

        canvas.text("The whole recording", 22, 512, 13, bold=True)
        canvas.text(self._notice, 1258, 512, 13, WARNING, anchor="midright", room=1000)
        self._trace(canvas, WHOLE, 0, len(recording))
        for share, anchor in ((0, "midleft"), (0.25, "center"), (0.5, "center"), (0.75, "center"), (1, "midright")):
            canvas.text(
                f"{share * recording.seconds:.1f} s", WHOLE[0] + share * WHOLE[2], 665, 12, FAINT, anchor=anchor
            )
        canvas.keys(_KEYS, 12, 702)
