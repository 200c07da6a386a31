"""A video's frames, by PyAV."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.source import MAX_IMAGE_SIDE
from alvinn.importing.tables import check_length
from sim.errors import InputError

try:
    import av
except ImportError as error:
    raise InputError(f"reading a video needs one more package: {sys.executable} -m pip install av") from error

# A playlist that poses as a video could name other files, or addresses.
_OPTIONS = {"format_whitelist": "avi,mov,matroska,h264,mjpeg,jpeg_pipe,mpeg,mpegts,asf", "protocol_whitelist": "none"}
_COUNTED_IN_AVI = 1000  # frames; its stamps may be a frame or two out, so seeking is for when counting is too slow


def _upright(frame: Any) -> Image.Image:
    return Image.fromarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with self._opened() as (container, stream):
                packets = [each.pts for each in container.demux(stream) if each.size and not each.is_discard]
                self._stamps = None if None in packets else np.sort(packets)
                rate, tick = float(stream.average_rate or stream.guessed_rate or 25), float(stream.time_base)
                side = max(stream.width, stream.height)
        except (av.FFmpegError, IndexError) as error:
            raise InputError(f"{path} is cut short, or is not a video that can be read; save it as MP4") from error
        check_length(path, len(packets))
        if side > MAX_IMAGE_SIDE:
            raise InputError(f"{path} has more than {MAX_IMAGE_SIDE:,} pixels to a side, the limit for an image")
        self.times = (
            np.arange(len(packets)) / rate if self._stamps is None else (self._stamps - self._stamps[:1]) * tick
        )
        self._frames: Iterator[Any] = iter(())
        self._next = len(packets)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with self.path.open("rb") as file, av.open(file, "r", container_options=_OPTIONS) as container:
            yield container, container.streams.video[0]

    def _decode(self, start: int) -> Iterator[Any]:
        with suppress(av.FFmpegError), self._opened() as (container, stream):
            if self._stamps is not None and start > _COUNTED_IN_AVI * (container.format.name == "avi"):
                container.seek(first := int(self._stamps[start]), stream=stream)
                yield from (frame for frame in container.decode(stream) if (frame.pts or 0) >= first)
            else:
                yield from (frame for count, frame in enumerate(container.decode(stream)) if count >= start)

    def picture(self, number: int, seeking: bool) -> Image.Image:
        """Without `seeking`, frames are counted from the first, which is exact whatever the video's clock says."""
        if number < self._next or (seeking and number > self._next + 100):
            self._next = number * seeking
            self._frames = self._decode(self._next)
        for frame in self._frames:
            self._next += 1
            if self._next > number:
                return _upright(frame)
        raise OSError("the video is cut short")

    def close(self) -> None:
        self._frames, self._next = iter(()), len(self.times)
