"""A screen as an MP4, or as an animated GIF or WebP. It needs no display."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import pygame
from PIL import Image

from alvinn.cockpit.canvas import Canvas
from alvinn.data.files import Output
from sim.errors import InputError, check_range
from sim.window.display import SIZE

MAX_SECONDS = 60  # of an animation: Pillow holds every picture in memory until the file is written
_ANIMATIONS: dict[str, dict[str, Any]] = {".gif": {}, ".webp": {"quality": 70, "method": 2}}
_MOST_HZ = {".mp4": 30.5, ".gif": 20.5, ".webp": 20.5}


def _write_mp4(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int], rate_hz: float) -> None:
    import av

    with av.open(path, "w", container_options={"movflags": "faststart"}) as file:
        rate = Fraction(rate_hz).limit_denominator(100)
        stream = file.add_stream("libx264", rate, {"preset": "veryfast"}, width=size[0], height=size[1])
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))  # type: ignore[no-untyped-call]
        file.mux(stream.encode())


def _write_animation(path: Path, frames: list[Image.Image], rate_hz: float) -> None:
    if (suffix := path.suffix.lower()) == ".gif":  # one palette, so that what does not change is not stored again
        sample, (width, height) = frames[:: -(-len(frames) // 8)], frames[0].size
        sheet = Image.frombytes("RGB", (width, height * len(sample)), b"".join(f.tobytes() for f in sample))
        palette = sheet.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
        frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    # A GIF's clock ticks in hundredths of a second, so the durations alternate to keep time.
    ends = [round(tick * 100 / rate_hz) * 10 for tick in range(len(frames) + 1)]
    durations = [end - start for start, end in pairwise(ends)]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0, **_ANIMATIONS[suffix])


@dataclass(frozen=True)
class Film:
    output: Output
    width: int

    def __post_init__(self) -> None:
        if self._suffix not in _MOST_HZ:
            raise InputError(f"{self.output}: a video's name must end in .mp4, .gif or .webp")
        check_range("video width", self.width, 320, SIZE[0], whole=True)
        if not (self.is_animation or find_spec("av")):
            raise InputError(f"writing MP4 needs one more package: {sys.executable} -m pip install av")

    @property
    def _suffix(self) -> str:
        return self.output.path.suffix.lower()

    @property
    def is_animation(self) -> bool:
        return self._suffix in _ANIMATIONS

    def write(
        self, draw: Callable[[Canvas, int], None], ticks: range, rate_hz: float, progress: Callable[[float], None]
    ) -> None:
        """`draw` is called with each tick in turn, or at a high rate with every second or third."""
        if self.is_animation:
            check_range("the seconds of a GIF or WebP", len(ticks) / rate_hz, 0, MAX_SECONDS + 0.01)
        step, even = int(rate_hz // _MOST_HZ[self._suffix]) + 1, 1 if self.is_animation else 2
        size = (self.width // even * even, self.width * SIZE[1] // SIZE[0] // even * even)
        canvas = Canvas(pygame.Surface(size, 0, 32))

        def pictures() -> Iterator[Image.Image]:
            for done, tick in enumerate(shown := ticks[::step], 1):
                draw(canvas, tick)
                progress(done / len(shown))
                yield Image.frombytes("RGB", size, pygame.image.tobytes(canvas.surface, "RGB"))

        with self.output.writing() as temporary:
            if self.is_animation:
                _write_animation(temporary, list(pictures()), rate_hz / step)
            else:
                _write_mp4(temporary, pictures(), size, rate_hz / step)
