"""Reads a video's frames with PyAV. Each frame keeps its own number and time, even if earlier frames are damaged."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.source import MAX_IMAGE_SIDE
from alvinn.data.store import MAX_FRAMES
from alvinn.importing.tables import check_length
from sim.errors import InputError

try:
    import av
except ImportError as error:
    raise InputError(f"reading a video needs one more package: {sys.executable} -m pip install av") from error

_NO_RATE = 1000  # FFmpeg is told to report this for a raw stream with no rate, as its default of 25 looks real
_OPTIONS = {
    # Allow only real video formats, because a playlist that poses as a video could name other files or addresses.
    "format_whitelist": "avi,mov,matroska,h264,mjpeg,jpeg_pipe,mpeg,mpegts,asf,hevc",
    "protocol_whitelist": "none",
    "fflags": "+sortdts",  # read an AVI by its index, so that a damaged frame does not shift all the later ones
    "framerate": str(_NO_RATE),
}
_RAW = ("h264", "hevc", "mjpeg", "jpeg_pipe")  # formats with no time stamps
_ZEROED = bytes(32)  # intact H.264 never has this many zeros in a row, but a decoder may not report them
_NEAR = 100  # frames; to go further ahead than this, seeking is quicker than decoding


def _upright(frame: Any) -> Image.Image:
    """Convert a frame to an image, turned and mirrored as the video's display matrix says."""
    pixels = frame.to_ndarray(format="rgb24")
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    if abs(b) > abs(a):
        pixels = pixels.swapaxes(0, 1)
        a, d = c, b
    return Image.fromarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def _packets(container: Any) -> Iterator[Any]:
    """Yield the video's packets (its compressed frames), until the file ends or cannot be read any further."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(video=0) if packet.size)


def _decoded(stream: Any, packet: Any) -> list[Any] | None:
    try:
        return list(stream.codec_context.decode(packet))
    except av.FFmpegError:
        return None


class Video:
    """A video file. Frames are numbered in the order in which they are shown. `rate_hz` overrides the video's rate."""

    def __init__(self, path: Path, rate_hz: float | None = None) -> None:
        self.path = path
        try:
            with self._opened() as (container, stream):
                packets = islice(_packets(container), MAX_FRAMES + 1)
                kind = container.format.name
                index = [
                    (p.pts, p.dts, p.size, p.is_keyframe, not p.is_discard, kind in _RAW and _ZEROED in bytes(p))
                    for p in packets
                ]
                rate = float(stream.guessed_rate or 0)
                tick = float(stream.time_base)  # seconds for each unit of a time stamp
                side = max(stream.width, stream.height)
                listed = stream.frames
                reordered = stream.codec_context.has_b_frames
            # A packet's pts is the time at which to show it, and its dts is the time at which to decode it.
            pts, dts, self._sizes, self._keys, shown, self._zeroed = np.array(index, float).T
        except (av.FFmpegError, IndexError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is cut short, or is not a video that can be read; save it as MP4") from error
        check_length(path, len(pts))
        if "jpeg" in kind:  # an intact black picture may hold a run of zeros too, but its packet is small
            self._zeroed *= self._sizes > np.median(self._sizes)
        if side > MAX_IMAGE_SIDE:
            raise InputError(f"{path} has more than {MAX_IMAGE_SIDE:,} pixels to a side, the limit for an image")

        # An AVI stamps its packets in the order of decoding, which is not the order of showing if it has B-frames.
        stamped = kind not in _RAW and np.isfinite(pts).all() and len(np.unique(pts)) == len(pts)
        self._pts = pts
        self._exact = not reordered or (stamped and (kind != "avi" or (np.diff(pts) < 0).any()))
        stamps = (pts if stamped else np.arange(len(pts)))[shown > 0]
        self._numbers = np.full(len(pts), -1)  # each packet's frame number; −1 if the frame is not shown
        self._numbers[shown > 0] = stamps.argsort().argsort()
        # Without reliable time stamps, frames can only be counted. Nothing then tells how many frames a damaged part
        # held, so decoding must stop at the damage.
        self._counted = not stamped or (kind == "avi" and dts[-1] + 1 != listed)
        if stamped:
            self.times = (np.sort(stamps) - stamps.min(initial=np.inf)) * tick
        else:
            self.times = np.arange(len(stamps)) / (rate if 0 < rate < _NO_RATE / 2 else rate_hz or np.nan)
        if rate_hz and len(stamps) > 1:
            self.times /= np.median(np.diff(self.times)) * rate_hz
        self.smeared: set[int] = set()  # the frames decoded so far that were built on a damaged frame
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._latest: tuple[int, Any] = (-1, None)
        self._asked = len(self.times)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with self.path.open("rb") as file, av.open(file, "r", container_options=_OPTIONS) as container:
            stream = container.streams.video[0]
            if stream.codec_context.name == "mjpeg":  # this decoder would otherwise accept a spliced picture
                stream.codec_context.options = {"err_detect": "explode"}
            yield container, stream

    def _from_packet(self, first: int) -> Iterator[tuple[Any, Any]]:
        """Yield (stream, packet) for each packet from number `first` on, and then (stream, None) to flush the decoder.

        A seek is trusted only if it finds exactly that packet. Otherwise the file is read from its start.
        """
        if first and np.isfinite(self._pts[first]):
            with suppress(av.FFmpegError), self._opened() as (container, stream):
                container.seek(int(self._pts[first]), stream=stream)
                for packet in islice(packets := _packets(container), 10 * _NEAR):
                    if (packet.pts, packet.size) == (self._pts[first], self._sizes[first]):
                        yield from ((stream, each) for each in chain([packet], packets, [None]))
                        return
        with suppress(av.FFmpegError), self._opened() as (container, stream):
            yield from ((stream, each) for each in chain(islice(_packets(container), first, None), [None]))

    def _decode(self, start: int) -> Iterator[tuple[int, Any]]:
        """Yield (number, frame), beginning with the last key frame at or before `start`."""
        first = int(np.flatnonzero((self._keys > 0) & (self._numbers <= start)).max(initial=0)) if start else 0
        number = -1
        damaged = False
        for index, (stream, packet) in enumerate(self._from_packet(first), first):
            if packet is not None:
                if index >= len(self._numbers) or self._zeroed[index]:
                    return
                packet.pts = int(self._numbers[index])  # the decoder hands this stamp on to the packet's frame
            frames = _decoded(stream, packet)
            damaged |= frames is None or bool(packet and packet.is_corrupt)
            for frame in frames or ():
                damaged = frame.is_corrupt or (damaged and (self._counted or not frame.key_frame))
                if damaged and self._counted:
                    return
                number = frame.pts if self._exact else max(number + 1, frame.pts if frame.key_frame else frame.pts - 2)
                if damaged:
                    self.smeared.add(number)
                yield number, frame

    def picture(self, number: int, seeking: bool) -> Image.Image:
        """Decode one frame. Without `seeking`, every frame on the way is decoded too, so that no damage is missed."""
        if number < self._asked or (seeking and number > self._asked + _NEAR):
            self._frames = self._decode(number if seeking else 0)
            self._latest = (-1, None)
        self._asked = number
        while self._latest[0] < number:
            self._latest = next(self._frames, (len(self.times), None))
        if self._latest[0] != number:
            raise OSError("the frame is damaged")
        return _upright(self._latest[1])

    def close(self) -> None:
        self._frames = iter(())
        self._latest = (-1, None)
        self._asked = len(self.times)
