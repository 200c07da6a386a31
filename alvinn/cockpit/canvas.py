"""Drawing on a 1280×720 grid that is scaled to the window, in colours that colour-blind people can tell apart."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pygame

from sim.arrays import Array
from sim.text import printable
from sim.toml_file import Colour
from sim.window.display import SIZE

Box = tuple[float, float, float, float]  # left, top, width, height

BACKGROUND: Colour = (16, 20, 28)
PANEL: Colour = (27, 33, 45)
LINE: Colour = (58, 68, 86)
TEXT: Colour = (236, 240, 246)
FAINT: Colour = (158, 170, 188)
# From Okabe and Ito's palette. Colour is never the only cue: a word or a shape always goes with it.
PERSON: Colour = (230, 159, 0)
NETWORK: Colour = (86, 180, 233)
WARNING: Colour = (240, 228, 66)


@lru_cache(maxsize=32)
def _font(pixels: int, bold: bool) -> pygame.font.Font:
    """DejaVu Sans, which comes with Matplotlib and has arrows and accents."""
    pygame.font.init()
    pygame.register_quit(_font.cache_clear)
    spec = find_spec("matplotlib")
    fonts = Path(spec.origin if spec and spec.origin else "").parent / "mpl-data" / "fonts" / "ttf"
    return pygame.font.Font(fonts / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"), pixels)


@lru_cache(maxsize=256)
def _render_text(text: str, pixels: int, bold: bool, colour: Colour, room: int) -> pygame.Surface:
    font = _font(pixels, bold)
    text = printable(text[:300])
    while len(text) > 1 and font.size(text)[0] > room:
        text = text[:-2] + "…"
    return font.render(text, True, colour)


class Canvas:
    def __init__(self, surface: pygame.Surface) -> None:
        self.surface = surface
        width, height = surface.get_size()
        self.scale = min(width / SIZE[0], height / SIZE[1])
        self._left, self._top = (width - SIZE[0] * self.scale) / 2, (height - SIZE[1] * self.scale) / 2

    def point(self, x: float, y: float) -> tuple[int, int]:
        """The window's pixel at a point of the grid."""
        return round(self._left + x * self.scale), round(self._top + y * self.scale)

    def place(self, pixel: Sequence[float]) -> complex:
        """The inverse of `point`, as x + 1j × y."""
        return complex(pixel[0] - self._left, pixel[1] - self._top) / self.scale

    def rect(self, box: Box) -> pygame.Rect:
        (left, top), (right, bottom) = self.point(*box[:2]), self.point(box[0] + box[2], box[1] + box[3])
        return pygame.Rect(left, top, right - left, bottom - top)

    def pixels(self, length: float) -> int:
        return max(round(length * self.scale), 1)

    def box(self, box: Box, colour: Colour, radius: float = 0, outline: float = 0) -> None:
        width, corner = (self.pixels(value) if value else 0 for value in (outline, radius))
        pygame.draw.rect(self.surface, colour, self.rect(box), width, corner)

    def line(self, points: Sequence[Sequence[float]] | Array, colour: Colour, width: float = 1) -> None:
        if len(points) > 1:
            placed = np.asarray(points) * self.scale + (self._left, self._top)
            pygame.draw.lines(self.surface, colour, False, placed.tolist(), self.pixels(width))

    def polygon(self, points: Sequence[tuple[float, float]], colour: Colour) -> None:
        pygame.draw.polygon(self.surface, colour, [self.point(*point) for point in points])

    def circle(self, x: float, y: float, radius: float, colour: Colour, width: float = 0) -> None:
        pygame.draw.aacircle(
            self.surface, colour, self.point(x, y), radius * self.scale, self.pixels(width) if width else 0
        )

    def measure(self, text: str, size: float, bold: bool = False) -> float:
        """The width of `text`, in units of the grid."""
        return _font(self.pixels(size), bold).size(printable(text))[0] / self.scale

    def text(
        self,
        text: str,
        x: float,
        y: float,
        size: float = 13,
        colour: Colour = TEXT,
        *,
        bold: bool = False,
        anchor: str = "midleft",
        room: float = SIZE[0],
    ) -> float:
        """Draw one line, cut short with an ellipsis if it is wider than `room`. Returns its width."""
        words = _render_text(text, self.pixels(size), bold, colour, self.pixels(room))
        self.surface.blit(words, words.get_rect(**{anchor: self.point(x, y)}))
        return words.get_width() / self.scale

    def sentence(
        self, text: str, x: float, y: float, size: float, colour: Colour, *, room: float, anchor: str = "midleft"
    ) -> None:
        """Draw text that should be shown in full. Text wider than `room` is wrapped onto two smaller lines."""
        lines = [text]
        if self.measure(text, size) > room:
            lines = textwrap.wrap(text, len(text) // 2 + 15, max_lines=2)
            size = 0.8 * size
        for row, line in enumerate(lines):
            self.text(line, x, y + 1.25 * size * (row - (len(lines) - 1) / 2), size, colour, anchor=anchor, room=room)

    def keys(self, keys: Sequence[tuple[str, str]], x: float, y: float) -> None:
        """Draw a row of key caps, each with what it does."""
        for key, meaning in keys:
            width = self.measure(key, 12, bold=True) + 12
            self.box((x, y - 10, width, 20), LINE, 4)
            self.text(key, x + width / 2, y, 12, bold=True, anchor="center")
            x += width + 6
            x += self.text(meaning, x, y, 12, FAINT) + 15

    def picture(self, pixels: Array, box: Box) -> None:
        """Draw an image without smoothing. A uint8 array is RGB; any other is grey, from −1 (black) to 1 (white)."""
        if pixels.dtype != np.uint8:
            pixels = np.repeat((pixels.clip(-1, 1) * 127.5 + 127.5).astype(np.uint8)[:, :, None], 3, axis=2)
        small = pygame.image.frombytes(pixels.tobytes(), (pixels.shape[1], pixels.shape[0]), "RGB")
        rect = self.rect(box)
        self.surface.blit(pygame.transform.scale(small, rect.size), rect)

    def bars(self, heights: Array, box: Box, colour: Colour) -> None:
        """Draw a bar chart. Heights are from 0 to 1."""
        left, top, width, height = box
        step = width / len(heights)
        for index, share in enumerate(heights.clip(0, 1).tolist()):
            tall = max(share * height, 1.5)
            self.box((left + index * step + 1, top + height - tall, step - 2, tall), colour)

    def dim(self) -> None:
        self.surface.fill((70, 70, 80), special_flags=pygame.BLEND_RGB_MULT)
