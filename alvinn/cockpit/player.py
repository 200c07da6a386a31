"""The base of the screens that show a recording: the current frame, its image with paths, and the steering's trace."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pygame
from PIL import Image, ImageDraw

from alvinn.calibration import calibrate
from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.controls import key_of
from alvinn.data.recording import Recording
from alvinn.data.source import WHOLE
from alvinn.driving.open_loop import Played
from alvinn.reports.paths import Paths
from sim.arrays import Array
from sim.toml_file import Colour

MOVING_KEYS = [("← →", "frame"), ("↑ ↓", "5 s"), ("Space", "play"), ("Drag", "scrub")]
DETAIL_S = 20
Trace = tuple[Array, Colour, int]  # values from −1 to 1, colour, line width
_HELD_S = 0.3  # an arrow key that is held this long starts to scrub


@dataclass(frozen=True, eq=False)
class Footage:
    """A recording to show. `played` holds what the networks answered on it, if any were run."""

    name: str
    recording: Recording
    played: Played | None = None
    whole: Callable[[int], Image.Image | None] | None = None  # gives a frame's uncropped image, if that is available
    first: int = 0  # how many frames of the file come before the recording, if that is an excerpt


class Player:
    timeline: Box  # the trace of the whole recording; dragging in it moves through the frames

    def __init__(self, footage: Footage, start: int = 0) -> None:
        self.footage = footage
        self.recording = footage.recording
        self._learnable = footage.recording.learnable
        self.running = True
        self.playing = False
        self.position = float(start)  # in frames
        self._held = 0  # the arrow key that is down: −1 for left, 1 for right, 0 for neither
        self._held_s = 0.0
        self._dragging = False
        self._geometry = calibrate(self.recording)
        self.paths = Paths(self.recording, self._geometry)
        lines = [
            (self.recording.steering, PERSON, 2),
            *([(footage.played.steering, NETWORK, 1)] if footage.played else []),
        ]
        reach = max(0.05, *(float(np.abs(values).max()) for values, _, _ in lines))
        self._steering = [(values / reach, colour, thick) for values, colour, thick in lines]
        self._drawn: tuple[object, pygame.Surface] | None = None

    @property
    def index(self) -> int:
        return int(self.position)

    def go(self, position: float) -> None:
        self.position = float(np.clip(position, 0, len(self.recording) - 1))

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        timeline = canvas.rect(self.timeline)
        if event.type == pygame.KEYDOWN:
            self.press(key_of(event))
        elif event.type in (pygame.KEYUP, pygame.WINDOWFOCUSLOST):
            self._held = 0
        elif event.type == pygame.MOUSEBUTTONUP:
            self._dragging = False
        elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            button = getattr(event, "button", None)
            self._dragging |= button in (pygame.BUTTON_LEFT, pygame.BUTTON_RIGHT) and timeline.collidepoint(event.pos)
            if self._dragging:
                self.go((event.pos[0] - timeline.left) / timeline.width * len(self.recording))

    def press(self, key: int) -> None:
        if key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._held = 1 if key == pygame.K_RIGHT else -1
            self._held_s = 0.0
            self.go(self.index + self._held)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.go(self.index + 5 * self.recording.header.rate_hz * (1 if key == pygame.K_UP else -1))
        elif key in (pygame.K_HOME, pygame.K_END):
            self.go(0 if key == pygame.K_HOME else len(self.recording))
        elif key == pygame.K_SPACE:
            self.playing = not self.playing
        elif key == pygame.K_ESCAPE:
            self.running = False

    def advance(self, seconds: float, canvas: Canvas) -> None:
        self._held_s += seconds
        speed = 3 * self._held if self._held and self._held_s > _HELD_S else int(self.playing)
        self.go(self.position + speed * seconds * self.recording.header.rate_hz)
        self.draw(canvas)

    def draw(self, canvas: Canvas) -> None:
        raise NotImplementedError

    def _picture(self, room: tuple[int, int]) -> Image.Image:
        """The current frame, scaled to fit in `room` pixels, with the teacher's and the network's paths on it."""
        index, source, played = self.index, self.recording.header.source, self.footage.played
        whole = self.footage.whole(index) if self.footage.whole else None
        top, bottom, left, right = source.crop
        shape = (1, 1) if whole else (right - left, bottom - top)
        shape = (shape[0] * source.upright_shape[1], shape[1] * source.upright_shape[0])
        zoom = min(room[0] / shape[0], room[1] / shape[1])
        size = (max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1))
        smoothing = Image.Resampling.BICUBIC if source.has_detail else Image.Resampling.NEAREST
        picture = (whole or self.recording.image(index)).resize(size, smoothing)
        top, bottom, left, right = source.crop if whole else WHOLE
        pen = ImageDraw.Draw(picture, "RGBA")
        corner = np.array([left, top])
        extent = (right - left, bottom - top)

        def ribbon(path: Array, colour: Colour, width: float, opacity: int) -> None:
            """Draw a path as a ribbon that lies on the ground, and so narrows with distance."""
            horizon = self._geometry.horizon
            across = width / 2 * ((path[:, 1:] - horizon) / (1 - horizon)).clip(0.12, 1.5) * (1, 0)
            outline = (corner + np.concatenate([path - across, (path + across)[::-1]]) * extent) * size
            if len(path) > 1:
                pen.polygon(outline.ravel().tolist(), (*colour, opacity), (*BACKGROUND, 160))

        ribbon(self.paths.taken(index), PERSON, 0.16, 140)
        if played:
            ribbon(self.paths.held(played.steering[index]), WARNING if played.hand_back[index] else NETWORK, 0.05, 230)
        return picture

    def draw_picture(self, canvas: Canvas, box: Box) -> None:
        rect = canvas.rect(box)
        if not self._drawn or self._drawn[0] != (self.index, rect.size):
            picture = self._picture(rect.size)
            self._drawn = (self.index, rect.size), pygame.image.frombytes(picture.tobytes(), picture.size, "RGB")
        canvas.surface.blit(self._drawn[1], self._drawn[1].get_rect(center=rect.center))

    def across(self, box: Box, shown: range, index: Array | float) -> Array:
        """The x positions of the frames `index`, in a trace that spreads the frames `shown` across `box`."""
        return box[0] + (np.clip(index, shown.start, shown.stop) - shown.start) * box[2] / len(shown)

    def around(self) -> range:
        """The DETAIL_S seconds of frames that are centred on the current one."""
        half = max(round(DETAIL_S * self.recording.header.rate_hz / 2), 1)
        return range(self.index - half, self.index + half)

    def draw_trace(self, canvas: Canvas, box: Box, shown: range, traces: list[Trace] | None = None) -> None:
        """Plot `traces` over the frames `shown`. The default is the teacher's steering and the network's."""
        left, top, width, height = box
        rows = np.arange(max(shown.start, 0), min(shown.stop, len(self.recording)))
        played = self.footage.played

        def shade(where: Array, top: float, height: float, colour: Colour) -> None:
            edges = rows[0] + np.flatnonzero(np.diff(where[rows], prepend=False, append=False))
            for start, stop in self.across(box, shown, edges).reshape(-1, 2).tolist():
                canvas.box((start, top, max(stop - start, 1.5), height), colour)

        shade(~self._learnable, top, height, LINE)
        if played:
            shade(played.hand_back, top + height - 5, 5, WARNING)
        if not traces:
            canvas.line([(left, top + height / 2), (left + width, top + height / 2)], FAINT)
        some = rows[:: -(-len(rows) // round(2 * width))]  # at most two points per unit of width
        for values, colour, thick in traces or self._steering:
            points = np.column_stack([self.across(box, shown, some), top + height / 2 * (1 - 0.96 * values[some])])
            canvas.line(points, colour, thick)
        now = float(self.across(box, shown, self.index))
        canvas.line([(now, top), (now, top + height)], TEXT, 2)

    def draw_legend(self, canvas: Canvas, right: float, y: float) -> None:
        marks = [("━ teacher", PERSON), ("━ network", NETWORK), ("▂ handed back", WARNING)]
        for text, colour in [("█ erased or not learned from", FAINT), *marks[: 3 if self.footage.played else 1][::-1]]:
            right -= canvas.text(text, right, y, 12, colour, anchor="midright") + 16
