"""The dashboard as an animated GIF or WebP. It needs no display."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import pygame
from PIL import Image

from alvinn.cockpit.dashboard import Dashboard
from alvinn.cockpit.session import Session
from alvinn.data.files import Output
from sim.camera import RATE_HZ
from sim.errors import InputError, check_range
from sim.window.display import SIZE

MAX_SECONDS = 60  # Pillow holds every picture in memory until the file is written
_FORMATS: dict[str, dict[str, Any]] = {".gif": {}, ".webp": {"quality": 70, "method": 2}}


def check_video(path: Path, seconds: float, width: int) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a video's name must end in .gif or .webp")
    check_range("seconds of video", seconds, 0.1, MAX_SECONDS)
    check_range("video width", width, 320, SIZE[0], whole=True)


def write_video(session: Session, output: Output, ticks: int, width: int, progress: Callable[[float], None]) -> None:
    dashboard, suffix = Dashboard(session), output.path.suffix.lower()

    def pictures() -> Iterator[Image.Image]:
        for tick in range(ticks):
            session.tick()
            picture = Image.frombytes("RGB", SIZE, pygame.image.tobytes(dashboard.picture(SIZE), "RGB"))
            picture = picture.resize((width, width * SIZE[1] // SIZE[0]), Image.Resampling.BICUBIC)
            progress((tick + 1) / ticks)
            yield picture

    frames = list(pictures())
    if suffix == ".gif":  # one palette for the whole film, so that what does not change is not stored again
        sample = frames[:: -(-len(frames) // 8)]
        sheet = Image.frombytes("RGB", (width, frames[0].height * len(sample)), b"".join(f.tobytes() for f in sample))
        palette = sheet.quantize(160, Image.Quantize.MAXCOVERAGE, kmeans=2)
        frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    # A GIF's clock ticks in hundredths of a second, so the durations alternate to keep time.
    ends = [round(tick * 100 / RATE_HZ) * 10 for tick in range(ticks + 1)]
    durations = [end - start for start, end in pairwise(ends)]
    with output.writing() as temporary:
        options = _FORMATS[suffix]
        frames[0].save(temporary, save_all=True, append_images=frames[1:], duration=durations, loop=0, **options)
