"""The region of interest (ROI): the part of a picture that a network looks at.

An *ROI frame* is that region, resampled to 30×32 RGB like any other frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.geometry import Geometry, Lens
from alvinn.data.recording import Recording
from alvinn.data.source import Picture, Source, as_pillow
from alvinn.model.filters import lines_on_ground, thin_lines
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError, check_range


def _by_rows(function: Callable[..., Array], *pictures: Array) -> Array:
    """Apply a filter of rows to each colour of uint8 (..., columns, 3) pictures."""
    planes = [each.swapaxes(-1, -2) for each in pictures]
    filtered = function(*(each.reshape(-1, each.shape[-1]) for each in planes))
    return filtered.reshape(planes[0].shape).swapaxes(-1, -2).astype(np.uint8, order="C")


@dataclass(frozen=True)
class RegionOfInterest:
    top: float = 0.0  # top and bottom are shares of the frame's height
    bottom: float = 1.0
    lines: bool = False  # keep only thin lines, which are picked out first because shrinking would average them away
    lens: Lens | None = None  # if there is a lens, the picture is first rectified to undo its distortion

    def __post_init__(self) -> None:
        check_range("the region of interest's top", self.top, 0, 0.99)
        check_range("the region of interest's bottom", self.bottom, self.top + 0.01, 1)
        if not isinstance(self.lines, bool):
            raise InputError("the region of interest's lines must be true or false")

    @classmethod
    def of(cls, geometry: Geometry, lines: bool = False) -> "RegionOfInterest":
        return cls(*geometry.rows, lines, geometry.lens)

    @cached_property
    def plain(self) -> bool:
        """Whether the ROI frame is simply the whole frame."""
        return self == RegionOfInterest()

    @cached_property
    def stretching(self) -> Array:
        """The matrix from a frame's rows to the ROI frame's. Its entries are whole 256ths, so products are exact."""
        rows = (self.top * ROWS + (np.arange(ROWS) + 0.5) * (self.bottom - self.top) - 0.5).clip(0, ROWS - 1)
        return np.asarray((1 - np.abs(np.rint(rows * 256)[:, None] / 256 - np.arange(ROWS))).clip(0), np.float32)

    def of_frames(self, frames: Array) -> Array:
        """Make ROI frames from (n, 30, 32, 3) frames. They are coarser than those made from the camera's images."""

        def stretched(pixels: Array) -> Array:
            rows = self.stretching @ pixels.reshape(len(frames), ROWS, COLUMNS * 3)
            return (rows + 0.5).astype(np.uint8).reshape(frames.shape)

        if self.plain:
            return frames
        if self.lens:
            return np.array(list(map(self.of_detail, frames)), np.uint8).reshape(frames.shape)
        return self._shrunk(frames, stretched)

    def of_detail(self, image: Picture) -> Array:
        """Make an ROI frame from one image that is already cropped and upright."""

        def resized(picture: Picture) -> Array:
            large = as_pillow(picture)
            box = (0, self.top * large.height, large.width, self.bottom * large.height)
            return np.asarray(large.resize((COLUMNS, ROWS), Image.Resampling.BILINEAR, box))

        if lens := self.lens:
            if (pixels := np.asarray(image)).shape[:2] != lens.shape:
                pixels = np.asarray(as_pillow(image).resize(lens.shape[::-1], Image.Resampling.BILINEAR))
            image = pixels.reshape(-1, 3).take(lens.sources, axis=0)
        return self._shrunk(image, resized)

    def _shrunk(self, picture: Any, shrink: Callable[[Any], Array]) -> Array:
        """Shrink a picture to 30×32 with `shrink`, picking out its thin lines first if `lines` is set."""
        if not self.lines:
            return shrink(picture)
        return _by_rows(lines_on_ground, shrink(_by_rows(thin_lines, np.asarray(picture))), shrink(picture))

    def of_images(self, source: Source, images: Array) -> Array:
        """Make ROI frames from (n, rows, columns, 3) images of `source`, or from frames."""
        if source.is_frame(images.shape[1:]):
            return self.of_frames(images)
        if self.plain or not source.has_detail:
            return self.of_frames(np.array(list(map(source.to_frame, images))))
        return np.array([self.of_detail(source.detail(image)) for image in images])

    def of_recording(self, recording: Recording) -> Array:
        return recording.frames if self.plain else roi_frames_of(recording, [self])[0]


def roi_frames_of(recording: Recording, rois: Sequence[RegionOfInterest]) -> list[Array]:
    """Make the recording's ROI frames for each of several regions, decoding each image only once."""
    found = [np.empty_like(recording.frames) for _ in rois]
    for index in range(len(recording)):
        image = None if recording.details is None else recording.image(index)
        for roi, frames in zip(rois, found, strict=True):
            frames[index] = roi.of_detail(image) if image else roi.of_frames(recording.frames[index : index + 1])[0]
    return found
