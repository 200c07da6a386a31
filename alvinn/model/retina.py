"""Turns colour pictures into a network's inputs, which are one to three grey pictures called channels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from alvinn.model.filters import centring, ridges
from sim.arrays import Array, dot
from sim.camera import COLUMNS, PIXELS, ROWS
from sim.errors import InputError, check_range

MAX_CHANNELS = 3
GAIN = 0.7  # a row of typical contrast stays clear of the soft limit
GREY = (1 / 3, 1 / 3, 1 / 3)


def _by_colour(pictures: Array) -> Array:
    return pictures.reshape(-1, PIXELS, 3).transpose(0, 2, 1)


def as_planes(pictures: Array) -> Array:
    """Convert uint8 (n, 30, 32, 3) pictures to float32 (n, 3, 960) planes, the layout for all image arithmetic."""
    return _by_colour(pictures).astype(np.float32, order="C")


def first_channel(values: Array) -> Array:
    """Take the first channel of some inputs, or of the weights from them.

    This is the channel that the network reconstructs, and that small pictures show.
    """
    return values[..., :PIXELS]


def side_by_side(values: Array) -> Array:
    """Lay out one example's inputs, or one unit's weights, as a picture with the channels side by side."""
    return np.hstack(list(values.reshape(-1, ROWS, COLUMNS)))


@dataclass(frozen=True)
class Retina:
    """The preprocessing that turns an ROI frame into a network's inputs.

    The retina takes the logarithm, mixes the colours to grey, subtracts the local brightness, divides by the contrast,
    and limits the result softly to ±1. In a log image a shadow or a dimmer lamp is only an offset, which goes when the
    local brightness is subtracted. training/preprocessing.py chooses the fields for each lesson, and the model file
    stores all of them.
    """

    mix: tuple[float, float, float] = GREY  # red, green, blue
    surround: float = 4.0  # columns over which brightness is averaged
    row_share: float = 0.85  # the share of the contrast that is measured in the row; the rest is the whole frame's
    dark: float = 40.0  # levels out of 255, added before the logarithm so that noise in dark areas is not magnified
    floor: float = 0.02  # a row with less contrast than this stays faint
    lines: int = 0  # −1 keeps only thin dark lines, such as ruts; 1 only thin bright ones, such as paint; 0 keeps all
    others: tuple["Retina", ...] = ()  # further channels, which share this retina's log image and so its `dark`

    def __post_init__(self) -> None:
        if np.shape(self.mix) != (3,):
            raise InputError(f"the retina's mix is three numbers, for red, green and blue, not {self.mix!r:.40}")
        red, green, blue = self.mix
        for share in self.mix:
            check_range("the retina's colour mix", share, -10, 10)
        check_range("the retina's surround", self.surround, 0.5, 1000)
        check_range("the retina's row_share", self.row_share, 0, 1)
        check_range("the retina's dark level", self.dark, 1, 1000)
        check_range("the retina's floor", self.floor, 1e-4, 10)
        check_range("the retina's lines", self.lines, -1, 1, whole=True)
        if len(self.others) >= MAX_CHANNELS or any(not isinstance(each, Retina) or each.others for each in self.others):
            raise InputError(f"the retina's others are up to {MAX_CHANNELS - 1} retinas of one channel each")
        object.__setattr__(self, "others", tuple(self.others))
        object.__setattr__(self, "mix", (float(red), float(green), float(blue)))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Retina":
        values = values | {"others": tuple(map(cls.from_dict, values.get("others", ())))}
        return cls(**values)

    @property
    def channels(self) -> tuple["Retina", ...]:
        return (self, *self.others)

    @property
    def size(self) -> int:
        return PIXELS * len(self.channels)

    def log_images(self, planes: Array) -> Array:
        """The logarithm of (n, 3, 960) planes."""
        return np.log(planes + np.float32(self.dark))

    def log_images_of(self, roi_frames: Array) -> Array:
        """The logarithm of uint8 (n, 30, 32, 3) ROI frames, as planes. A look-up table halves the time taken."""
        return self._logarithms.take(_by_colour(roi_frames))

    def inputs(self, log_images: Array) -> Array:
        """Turn (n, 3, 960) log images into (n, `size`) network inputs, channel after channel."""
        return np.concatenate([channel._seen(log_images) for channel in self.channels], axis=1)

    def _seen(self, log_images: Array) -> Array:
        """Compute this one channel, (n, 960)."""
        grey = np.array(self.mix, np.float32) @ log_images
        if self.lines:
            grey = ridges(self.lines * grey)
        rows = grey.reshape(-1, COLUMNS) @ centring(COLUMNS, self.surround)
        contrast = np.sqrt(dot(rows, rows).reshape(-1, ROWS) @ self._row_pool + self.floor**2)
        rows *= (GAIN / contrast).reshape(-1, 1)
        return np.tanh(rows).reshape(-1, PIXELS)

    def __call__(self, roi_frames: Array) -> Array:
        """Turn uint8 (n, 30, 32, 3) ROI frames into (n, `size`) network inputs."""
        return self.inputs(self.log_images_of(roi_frames))

    @cached_property
    def _logarithms(self) -> Array:
        return self.log_images(np.arange(256, dtype=np.float32))

    @cached_property
    def _row_pool(self) -> Array:
        """The matrix from the rows' sums of squares to each row's squared contrast, blended by `row_share`."""
        return np.asarray((self.row_share * np.eye(ROWS) + (1 - self.row_share) / ROWS) / COLUMNS, np.float32)
