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
    if pixels.ndim != 3 or pixels.shape[2] != 3:
        raise InputError(f"an image must have shape (rows, columns, 3), in RGB, not {pixels.shape}")
    return pixels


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

    def frame(self, image: Picture) -> Array:
        """A frame as it is, or a full-size image shrunk to one."""
        pixels = as_rgb(image)
        return pixels if pixels.shape == FRAME_SHAPE else self.shrink(pixels)
