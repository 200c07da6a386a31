"""Writes a screen to an MP4, or to an animated GIF or WebP. No display is needed."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pygame
from PIL import GifImagePlugin, Image

from alvinn.cockpit.canvas import Canvas
from alvinn.data.details import Details
from alvinn.data.files import Output
from sim.errors import InputError, check_range
from sim.window.display import SIZE

MAX_SECONDS = 60  # the limit for a GIF or WebP, which is many times as large as an MP4
_UNCHANGED = 255  # the last colour of a GIF's palette is transparent
_MAX_RATE_HZ = {".mp4": 30.5, ".gif": 20.5, ".webp": 20.5}


def _write_mp4(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int], rate_hz: float) -> None:
    import av

    with av.open(path, "w", container_options={"movflags": "faststart"}) as file:
        rate = Fraction(rate_hz).limit_denominator(100)
        stream = file.add_stream("libx264", rate, {"preset": "veryfast"}, width=size[0], height=size[1])
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode())


class _SpooledFrames(Image.Image):
    """A multi-frame image whose frames are kept on disk, so that Pillow's writers can load them one at a time."""

    def __init__(self, pictures: Iterable[Image.Image], size: tuple[int, int]) -> None:
        super().__init__()
        self._packed = Details(zlib.compress(picture.tobytes(), 1) for picture in pictures)
        self._mode = "RGB"
        self._size = size
        self.n_frames = len(self._packed)
        self.seek(0)

    def frame(self, index: int) -> Image.Image:
        return Image.frombytes("RGB", self.size, zlib.decompress(self._packed.jpeg(index)))

    def seek(self, frame: int) -> None:
        self.im = self.frame(frame).im
        self._index = frame

    def tell(self) -> int:
        return self._index


def _write_gif(path: Path, frames: _SpooledFrames, durations: list[int]) -> None:
    """Write a GIF one frame at a time, because Pillow's own writer holds every frame in memory.

    Each frame stores only the pixels that changed. The palette is chosen from a sample of up to eight frames.
    """
    sample = range(0, frames.n_frames, -(-frames.n_frames // 8))
    width, height = frames.size
    sheet = Image.frombytes("RGB", (width, height * len(sample)), b"".join(frames.frame(i).tobytes() for i in sample))
    palette = sheet.quantize(_UNCHANGED, Image.Quantize.MAXCOVERAGE, kmeans=2)
    shown = np.full((height, width), -1)
    colours = palette.getpalette() or []
    with path.open("wb") as file:
        for index, duration in enumerate(durations):
            frame = frames.frame(index).quantize(palette=palette, dither=Image.Dither.NONE)
            pixels = np.asarray(frame)
            frame.frombytes(np.where(pixels == shown, np.uint8(_UNCHANGED), pixels).tobytes())
            if not index:
                frame.putpalette(colours + [0] * (768 - len(colours)))
                file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
            clear: dict[str, Any] = {"transparency": _UNCHANGED} if index else {}
            file.writelines(GifImagePlugin.getdata(frame, duration=duration, disposal=1, **clear))
            shown = pixels
        file.write(b";")  # the trailer


def _write_animation(path: Path, frames: _SpooledFrames, rate_hz: float) -> None:
    # A GIF's clock ticks in hundredths of a second, so the durations alternate to keep time.
    ends = [round(tick * 100 / rate_hz) * 10 for tick in range(frames.n_frames + 1)]
    durations = [end - start for start, end in pairwise(ends)]
    if path.suffix.lower() == ".gif":
        _write_gif(path, frames, durations)
    else:
        frames.save(path, save_all=True, duration=durations, loop=0, quality=70, method=2)


@dataclass(frozen=True)
class Film:
    output: Output
    width: int

    def __post_init__(self) -> None:
        if self._suffix not in _MAX_RATE_HZ:
            raise InputError(f"{self.output}: a video's name must end in .mp4, .gif or .webp")
        check_range("video width", self.width, 320, SIZE[0], whole=True)
        if not (self.is_animation or find_spec("av")):
            raise InputError(f"writing MP4 needs one more package: {sys.executable} -m pip install av")

    @property
    def _suffix(self) -> str:
        return self.output.path.suffix.lower()

    @property
    def is_animation(self) -> bool:
        return self._suffix != ".mp4"

    def write(
        self, draw: Callable[[Canvas, int], None], ticks: range, rate_hz: float, progress: Callable[[float], None]
    ) -> None:
        """Write the video, calling `draw` for each tick. Ticks are skipped if `rate_hz` is too high for the format."""
        if self.is_animation:
            check_range("the seconds of a GIF or WebP", len(ticks) / rate_hz, 0, MAX_SECONDS + 0.01)
        step = int(rate_hz // _MAX_RATE_HZ[self._suffix]) + 1
        even = 1 if self.is_animation else 2  # an MP4's width and height must be even
        size = (self.width // even * even, self.width * SIZE[1] // SIZE[0] // even * even)
        canvas = Canvas(pygame.Surface(size, 0, 32))

        def pictures() -> Iterator[Image.Image]:
            for done, tick in enumerate(shown := ticks[::step], 1):
                draw(canvas, tick)
                progress(done / len(shown))
                yield Image.frombytes("RGB", size, pygame.image.tobytes(canvas.surface, "RGB"))

        with self.output.writing() as temporary:
            if self.is_animation:
                _write_animation(temporary, _SpooledFrames(pictures(), size), rate_hz / step)
            else:
                _write_mp4(temporary, pictures(), size, rate_hz / step)
