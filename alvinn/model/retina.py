"""From colour pictures to the one to three channels that a network sees."""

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


def _by_channel(pictures: Array) -> Array:
    return pictures.reshape(-1, PIXELS, 3).transpose(0, 2, 1)


def as_planes(pictures: Array) -> Array:
    """uint8 (n, 30, 32, 3) as float32 (n, 3, 960), the layout that all image arithmetic uses."""
    return _by_channel(pictures).astype(np.float32, order="C")


def first_channel(values: Array) -> Array:
    """Of inputs, or of weights from them. It is the one that is reconstructed, and that small pictures show."""
    return values[..., :PIXELS]


def side_by_side(values: Array) -> Array:
    """One example's inputs, or one unit's weights, as a picture with each channel beside the last."""
    return np.hstack(list(values.reshape(-1, ROWS, COLUMNS)))


@dataclass(frozen=True)
class Retina:
    """Logarithm, colour mix, local brightness out, contrast out, then a soft limit of ±1.

    In the logarithm a shadow or a dimmer lamp is only an offset, which the local mean takes away. Training chooses
    these fields for each lesson, in learn/eyesight.py, and the model file keeps whichever there are.
    """

    mix: tuple[float, float, float] = GREY  # red, green, blue
    surround: float = 4.0  # columns over which brightness is averaged
    row_share: float = 0.85  # how far contrast is set row by row, and not by the whole frame
    dark: float = 40.0  # levels of 255, added before the logarithm so that it does not blow up the noise in the dark
    floor: float = 0.02  # less contrast than this is left faint
    lines: int = 0  # see only thin lines: −1 dark ones, such as ruts, or 1 bright ones, such as paint
    others: tuple["Retina", ...] = ()  # further channels. They take the logarithm with this one's `dark`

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
        """The same for uint8 (n, 30, 32, 3) sights. Looking it up takes half the time."""
        return self._logarithms.take(_by_channel(roi_frames))

    def inputs(self, log_images: Array) -> Array:
        """(n, 3, 960) logarithms as (n, `size`) network inputs, channel after channel."""
        return np.concatenate([channel._seen(log_images) for channel in self.channels], axis=1)

    def _seen(self, log_images: Array) -> Array:
        grey = np.array(self.mix, np.float32) @ log_images
        if self.lines:
            grey = ridges(self.lines * grey)
        rows = grey.reshape(-1, COLUMNS) @ centring(COLUMNS, self.surround)
        contrast = np.sqrt(dot(rows, rows).reshape(-1, ROWS) @ self._row_pool + self.floor**2)
        rows *= (GAIN / contrast).reshape(-1, 1)
        return np.tanh(rows).reshape(-1, PIXELS)

    def __call__(self, roi_frames: Array) -> Array:
        """uint8 (n, 30, 32, 3) sights as (n, `size`) network inputs."""
        return self.inputs(self.log_images_of(roi_frames))

    @cached_property
    def _logarithms(self) -> Array:
        return self.log_images(np.arange(256, dtype=np.float32))

    @cached_property
    def _row_pool(self) -> Array:
        """The matrix from each row's sum of squares to the mean square that it is divided by."""
        return np.asarray((self.row_share * np.eye(ROWS) + (1 - self.row_share) / ROWS) / COLUMNS, np.float32)
