"""A screen as an MP4, or as an animated GIF or WebP. It needs no display."""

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

MAX_SECONDS = 60  # of an animation, which is many times as large as an MP4
_UNCHANGED = 255  # the last colour of a GIF's palette is transparent
_MOST_HZ = {".mp4": 30.5, ".gif": 20.5, ".webp": 20.5}


def _write_mp4(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int], rate_hz: float) -> None:
    import av

    with av.open(path, "w", container_options={"movflags": "faststart"}) as file:
        rate = Fraction(rate_hz).limit_denominator(100)
        stream = file.add_stream("libx264", rate, {"preset": "veryfast"}, width=size[0], height=size[1])
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode())


class _Reel(Image.Image):
    """Pictures that wait on disk, as one image of many frames. Pillow's writers then take them one at a time."""

    def __init__(self, pictures: Iterable[Image.Image], size: tuple[int, int]) -> None:
        super().__init__()
        self._packed = Details(zlib.compress(picture.tobytes(), 1) for picture in pictures)
        self._mode, self._size, self.n_frames = "RGB", size, len(self._packed)
        self.seek(0)

    def frame(self, index: int) -> Image.Image:
        return Image.frombytes("RGB", self.size, zlib.decompress(self._packed.jpeg(index)))

    def seek(self, frame: int) -> None:
        self._index, self.im = frame, self.frame(frame).im

    def tell(self) -> int:
        return self._index


def _write_gif(path: Path, reel: _Reel, durations: list[int]) -> None:
    """Pillow's own writer holds every frame in memory. Each frame here stores only the pixels that changed."""
    sample, (width, height) = range(0, reel.n_frames, -(-reel.n_frames // 8)), reel.size
    sheet = Image.frombytes("RGB", (width, height * len(sample)), b"".join(reel.frame(i).tobytes() for i in sample))
    palette, shown = sheet.quantize(_UNCHANGED, Image.Quantize.MAXCOVERAGE, kmeans=2), np.full((height, width), -1)
    colours = palette.getpalette() or []
    with path.open("wb") as file:
        for index, duration in enumerate(durations):
            frame = reel.frame(index).quantize(palette=palette, dither=Image.Dither.NONE)
            pixels = np.asarray(frame)
            frame.frombytes(np.where(pixels == shown, np.uint8(_UNCHANGED), pixels).tobytes())
            if not index:
                frame.putpalette(colours + [0] * (768 - len(colours)))
                file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
            clear: dict[str, Any] = {"transparency": _UNCHANGED} if index else {}
            file.writelines(GifImagePlugin.getdata(frame, duration=duration, disposal=1, **clear))
            shown = pixels
        file.write(b";")  # the trailer


def _write_animation(path: Path, reel: _Reel, rate_hz: float) -> None:
    # A GIF's clock ticks in hundredths of a second, so the durations alternate to keep time.
    ends = [round(tick * 100 / rate_hz) * 10 for tick in range(reel.n_frames + 1)]
    durations = [end - start for start, end in pairwise(ends)]
    if path.suffix.lower() == ".gif":
        _write_gif(path, reel, durations)
    else:
        reel.save(path, save_all=True, duration=durations, loop=0, quality=70, method=2)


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
        return self._suffix != ".mp4"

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
                _write_animation(temporary, _Reel(pictures(), size), rate_hz / step)
            else:
                _write_mp4(temporary, pictures(), size, rate_hz / step)
