"""From a camera's full-size image to a 30×32 frame: the one path for training and for driving."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from sim.arrays import Array
from sim.camera import FRAME_SHAPE
from sim.errors import InputError, check_range

MAX_IMAGE_SIDE = 8192
Picture = Array | Image.Image
Crop = tuple[float, float, float, float]
WHOLE: Crop = (0.0, 1.0, 0.0, 1.0)


def as_rgb(image: Picture) -> Array:
    pixels = np.asarray(image.convert("RGB") if isinstance(image, Image.Image) else image)
    if pixels.dtype != np.uint8:
        raise InputError(f"an image must be uint8 (0 to 255), not {pixels.dtype}")
    if pixels.ndim == 2 or pixels.shape[2:] == (1,):
        return np.dstack([pixels] * 3)
    if pixels.shape[2:] != (3,):
        raise InputError(f"an image must be grey, or RGB of shape (rows, columns, 3), not {pixels.shape}")
    return pixels


@dataclass(frozen=True)
class ImportOptions:
    """How a log was read. They travel with its recording and its model, so that the next log is read the same way."""

    format: str = ""
    steering_scale: float | None = None  # None where the format's own was taken
    steering_centre: float | None = None
    rate_hz: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.format, str):
            raise InputError("a log's format must be text")
        if self.rate_hz is not None:
            check_range("rate", self.rate_hz, 0.1, 1000)
        if self.steering_scale is not None:
            check_range("the size of the steering scale", abs(self.steering_scale), 1e-6, 1e6)
        if self.steering_centre is not None:
            check_range("steering centre", self.steering_centre, -1e6, 1e6)

    def __str__(self) -> str:
        values = {"steering-scale": self.steering_scale, "steering-centre": self.steering_centre, "rate": self.rate_hz}
        given = " ".join(f"--{name} {value:g}" for name, value in values.items() if value is not None)
        return f"Imported from a {self.format}{' with ' * bool(given)}{given}."

    def as_logged(self, steering: float) -> float:
        """Steering from −1 to 1, back in the log's own units."""
        return steering / (self.steering_scale or 1) + (self.steering_centre or 0)


@dataclass(frozen=True)
class Source:
    """The size of a camera's images, and the part of them that is kept."""

    rows: int = FRAME_SHAPE[0]
    columns: int = FRAME_SHAPE[1]
    crop: Crop = WHOLE  # top, bottom, left and right edge, as shares of the height and width

    def __post_init__(self) -> None:
        check_range("image height", self.rows, 1, MAX_IMAGE_SIDE, whole=True)
        check_range("image width", self.columns, 1, MAX_IMAGE_SIDE, whole=True)
        if len(self.crop) not in (2, 4):
            raise InputError(f"a crop is top, bottom and perhaps left, right, not {self.crop}")
        top, bottom, left, right = edges = (*self.crop, 0, 1)[:4]
        for edge in edges:
            check_range("each edge of the crop", edge, 0, 1)
        if top >= bottom or left >= right:
            raise InputError(f"the crop {self.crop} keeps nothing: it is top, bottom, left, right")
        object.__setattr__(self, "crop", tuple(map(float, edges)))

    def __str__(self) -> str:
        size = f"{self.columns}×{self.rows} images"
        return size if self.crop == WHOLE else f"{size} cropped to {','.join(f'{e:g}' for e in self.crop)}"

    def shrink(self, image: Picture) -> Array:
        """Crop an image of this camera and average it down to a frame."""
        pixels = as_rgb(image)
        if pixels.shape[:2] != (self.rows, self.columns):
            raise InputError(
                f"an image must have shape {(self.rows, self.columns, 3)}, like those of the recording, "
                f"not {pixels.shape}"
            )
        top, bottom, left, right = self.crop
        box = (left * self.columns, top * self.rows, right * self.columns, bottom * self.rows)
        size = (FRAME_SHAPE[1], FRAME_SHAPE[0])
        return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, box))

    def sized(self, rows: int, columns: int) -> "Source":
        """The same crop, of images of this size."""
        return self if (rows, columns) == (self.rows, self.columns) else Source(rows, columns, self.crop)

    def frame(self, image: Picture) -> Array:
        """A frame as it is, or a full-size image shrunk to one."""
        pixels = as_rgb(image)
        return pixels if pixels.shape == FRAME_SHAPE else self.shrink(pixels)
