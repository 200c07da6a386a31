"""Where in the picture a network looks, and for what. What it then sees is its *sight*: 30×32 RGB, like a frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from alvinn.data.geometry import Geometry, Lens
from alvinn.data.recording import Recording
from alvinn.data.source import Source
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError, check_range

LINE_WIDTH = 0.06  # of the image's width: anything bright and narrower is a line
LINE_DARK = 20  # keeps the noise in the dark from passing for lines
LINE_GROUND, LINE_GAIN = 20, 3  # added to the ground, and for each per cent of a line's contrast


def line_reach(columns: int) -> int:
    return max(round(LINE_WIDTH * columns / 2), 2)


def thin_lines(pixels: Array) -> Array:
    """By how many per cent each of (..., columns, 3) pixels outshines its row's grey opening: a top-hat filter.

    Paint is left, in sun or shade alike. A shadow's edge is not.
    """
    columns, opened = pixels.shape[-2], pixels
    reach = line_reach(columns)
    for extreme in (np.minimum, np.maximum):
        padded = opened.take(np.arange(-reach, columns + reach), axis=-2, mode="clip")
        opened = extreme.reduce([padded[..., start : start + columns, :] for start in range(2 * reach + 1)])
    return np.asarray(np.minimum((pixels - opened) * np.float32(100) / (opened + np.float32(LINE_DARK)), 255), np.uint8)


def _drawn(lines: Array, whole: Array) -> Array:
    """Lines on half of each row's mean colour. The retina takes that out, but confidence knows its road by it."""
    ground = whole.sum(axis=-2, keepdims=True, dtype=int) // (2 * COLUMNS)
    return np.asarray(np.minimum(LINE_GROUND + ground + LINE_GAIN * lines.astype(int), 255), np.uint8)


@dataclass(frozen=True)
class RegionOfInterest:
    top: float = 0.0  # shares of the frame's height
    bottom: float = 1.0
    lines: bool = False  # see only thin lines, picked out before shrinking would average them away
    lens: Lens | None = None  # that the picture is first rectified through

    def __post_init__(self) -> None:
        check_range("the gaze's top", self.top, 0, 0.99)
        check_range("the gaze's bottom", self.bottom, self.top + 0.01, 1)
        if not isinstance(self.lines, bool):
            raise InputError("the gaze's lines must be true or false")

    @classmethod
    def of(cls, geometry: Geometry, lines: bool = False) -> "RegionOfInterest":
        return cls(*geometry.rows, lines, geometry.lens)

    @cached_property
    def plain(self) -> bool:
        """Its sight is the frame itself."""
        return self == RegionOfInterest()

    @cached_property
    def stretching(self) -> Array:
        """The matrix from a frame's rows to the sight's. It is in 256ths, so that its products are exact."""
        rows = (self.top * ROWS + (np.arange(ROWS) + 0.5) * (self.bottom - self.top) - 0.5).clip(0, ROWS - 1)
        return np.asarray((1 - np.abs(np.rint(rows * 256)[:, None] / 256 - np.arange(ROWS))).clip(0), np.float32)

    def of_frames(self, frames: Array) -> Array:
        """From (n, 30, 32, 3) frames. That gives a coarser sight than the camera's own images do."""

        def stretched(pixels: Array) -> Array:
            rows = self.stretching @ pixels.reshape(len(frames), ROWS, COLUMNS * 3)
            return (rows + 0.5).astype(np.uint8).reshape(frames.shape)

        if self.plain:
            return frames
        if self.lens:
            return np.array([self.of_detail(Image.fromarray(frame)) for frame in frames], np.uint8).reshape(
                frames.shape
            )
        return _drawn(stretched(thin_lines(frames)), stretched(frames)) if self.lines else stretched(frames)

    def of_detail(self, image: Image.Image) -> Array:
        def shrunk(image: Image.Image) -> Array:
            box = (0, self.top * image.height, image.width, self.bottom * image.height)
            return np.asarray(image.resize((COLUMNS, ROWS), Image.Resampling.BILINEAR, box))

        if lens := self.lens:
            pixels = np.asarray(image.resize(lens.shape[::-1], Image.Resampling.BILINEAR))
            image = Image.fromarray(pixels.reshape(-1, 3).take(lens.sources, axis=0))
        if not self.lines:
            return shrunk(image)
        return _drawn(shrunk(Image.fromarray(thin_lines(np.asarray(image)))), shrunk(image))

    def of_images(self, source: Source, images: Array) -> Array:
        """From (n, rows, columns, 3) images of `source`, or from frames."""
        if source.is_frame(images.shape[1:]):
            return self.of_frames(images)
        if self.plain or not source.has_detail:
            return self.of_frames(np.array(list(map(source.to_frame, images))))
        return np.array([self.of_detail(source.detail(image)) for image in images])

    def of_recording(self, recording: Recording) -> Array:
        if self.plain:
            return recording.frames
        roi_frames = np.empty_like(recording.frames)
        for index in range(len(recording)):
            if recording.details is None:
                roi_frames[index] = self.of_frames(recording.frames[index : index + 1])[0]
            else:
                roi_frames[index] = self.of_detail(recording.image(index))
        return roi_frames
