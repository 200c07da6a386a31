"""Drawing a track with the mouse."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pygame

from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.screens import sheet
from alvinn.data.files import Output, home
from sim.car import Car
from sim.circuits.building import LENGTHS_M, check_fit, fit_track
from sim.circuits.centreline import Centreline, distances
from sim.circuits.csv_file import read_csv
from sim.errors import InputError
from sim.track import SAMPLE_M, Track

BOARD: Box = (70, 118, 1140, 506)
DRIVE: Box = (1030, 72, 180, 34)
METRES = 0.5  # per unit of the canvas's grid
STEP = 14  # the least distance between kept points, in grid units, which filters out the shaking of a hand
WIDTH_M = 11.0  # the width when driven as a circuit; any other road type keeps its own width
ROOM = 1.3  # bends are opened out to this many times the car's turning radius
_EVERY = 6  # samples between the points that are shown and saved


def _as_csv(track: Track) -> bytes:
    points = track.position[: round(track.length / SAMPLE_M) : _EVERY] - track.position[0]
    rows = "".join(f"{point.real:.3f},{-point.imag:.3f},{WIDTH_M:g}\n" for point in points)
    return f"x,y,circuit_width\n{rows}".encode()


class SketchScreen:
    """A line that ends near its start is a lap; any other is an open road. `drive` is called with the saved file."""

    def __init__(self, car: Car, drive: Callable[[Path], None]) -> None:
        self._car, self._drive = car, drive
        self._stroke: list[complex] = []
        self._drawing = False
        self._problem = ""
        self._file = b""  # the track as CSV
        self.track: Track | None = None

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        clicked = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
        entered = event.type == pygame.KEYDOWN and event.key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_SPACE)
        if self.track and (entered or (clicked and canvas.rect(DRIVE).collidepoint(event.pos))):
            self._save()
        elif clicked and canvas.rect(BOARD).collidepoint(event.pos):
            self._stroke = [canvas.place(event.pos)]
            self._drawing = True
            self._problem = ""
            self.track = None
        elif self._drawing and event.type == pygame.MOUSEMOTION:
            board = canvas.rect(BOARD)
            point = canvas.place(np.clip(event.pos, board.topleft, board.bottomright).tolist())
            if abs(point - self._stroke[-1]) >= STEP:
                self._stroke.append(point)
        elif self._drawing and event.type == pygame.MOUSEBUTTONUP:
            self._drawing = False
            self._fit()

    def _fit(self) -> None:
        """Turn the stroke into a track that the car can drive, or note why that failed."""
        points = np.conj(self._stroke) * METRES  # a screen's y is down, and a map's is up
        line = Centreline(points, np.full((2, len(points)), WIDTH_M / 2), traced=True)
        try:
            if distances(points)[-1] < LENGTHS_M[0]:
                raise InputError("the track is too short")
            self._file = _as_csv(fit_track(line, "the track", ROOM * self._car.turning_radius_m))
            # Read the CSV back, so that the track that is shown and checked is the one that will be loaded.
            track = fit_track(read_csv(self._file), "the track")
            check_fit(track, self._car)
            self.track = track
        except InputError as error:
            self._problem = f"Try again: {str(error).partition(';')[0]}."

    def _save(self) -> None:
        try:
            output = Output.numbered(home() / "tracks", "drawn", ".csv")
            output.write(self._file)
        except InputError as error:
            self._problem = str(error)
        else:
            self._drive(output.path)

    def draw(self, canvas: Canvas, notice: str) -> None:
        hint = "Hold the left button and draw. End near the start for a lap, or anywhere else for an open road."
        if track := self.track:
            kind = "A lap" if track.closed else "An open road"
            hint = f"{kind} of {track.length:,.0f} m. Press Enter to drive it, or draw again."
        sheet(canvas, "Draw a track", notice or self._problem or f"{hint} Esc goes back.")
        canvas.box(BOARD, BACKGROUND, 8)
        canvas.line([(90, 604), (90 + 100 / METRES, 604)], FAINT, 2)
        canvas.text("100 m", 90, 590, 12, FAINT)
        if not self._stroke:
            return
        start = self._stroke[0]
        if track:
            line = track.position[: round(track.length / SAMPLE_M) : 2] / METRES
            line += np.mean(self._stroke) - line.mean()
            start = line[0]
            for point in line.tolist():
                canvas.circle(point.real, point.imag, WIDTH_M / METRES / 2, LINE)
            canvas.line(line.view(float).reshape(-1, 2), NETWORK, 2)
            canvas.box(DRIVE, NETWORK, 6)
            canvas.text("Drive it", DRIVE[0] + DRIVE[2] / 2, DRIVE[1] + 17, 15, BACKGROUND, bold=True, anchor="center")
        else:
            canvas.line([(point.real, point.imag) for point in self._stroke], WARNING if self._problem else PERSON, 3)
        canvas.circle(start.real, start.imag, 7, TEXT)
        canvas.text("start", start.real + 14, start.imag - 18, 13)
