"""Turns a camera's full-size image into a 30×32 frame. Training and driving both use this code."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps

from sim.arrays import Array
from sim.camera import COLUMNS, FRAME_SHAPE, ROWS
from sim.errors import InputError, check_range

MAX_IMAGE_SIDE = 8192
DETAIL_SHAPE = (120, 160)  # the largest size of a detail, which is the sharper copy of a crop kept beside its frame
Picture = Array | Image.Image
Crop = tuple[float, float, float, float]
WHOLE: Crop = (0.0, 1.0, 0.0, 1.0)


def as_rgb(image: Picture) -> Array:
    """Return a grey or colour image as uint8 of shape (rows, columns, 3)."""
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image) or image
        # Pillow would clip 16-bit values to 255, so they are scaled down here.
        image = (np.asarray(image) >> 8).astype(np.uint8) if image.mode.startswith("I") else image.convert("RGB")
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8:
        raise InputError(f"an image must be uint8 (0 to 255), not {pixels.dtype}")
    if pixels.ndim == 2 or pixels.shape[2:] == (1,):
        return np.dstack([pixels] * 3)
    if pixels.shape[2:] != (3,):
        raise InputError(f"an image must be grey, or RGB of shape (rows, columns, 3), not {pixels.shape}")
    return pixels


def as_pillow(image: Picture) -> Image.Image:
    return image if isinstance(image, Image.Image) else Image.fromarray(image)


def as_images(images: Array | Sequence[Picture]) -> Array:
    """Return a batch of images as uint8 of shape (n, rows, columns, 3)."""
    if isinstance(images, np.ndarray) and images.dtype == np.uint8 and images.shape[3:] == (3,):
        return images
    if isinstance(images, np.ndarray) and images.shape[2:] == (3,):
        raise InputError(f"a batch has shape (n, rows, columns, 3), not {images.shape}; `steer` takes one image")
    arrays = list(map(as_rgb, images))
    if len({pixels.shape for pixels in arrays}) != 1:
        raise InputError("a batch needs one image or more, all of one shape")
    return np.array(arrays)


@dataclass(frozen=True)
class ImportOptions:
    """How a log was read. The recording and its model keep these options, so the next log is read the same way."""

    format: str = ""
    steering_scale: float | None = None  # as given or found; None where the steering was left as it is
    steering_centre: float | None = None
    rate_hz: float | None = None
    horizon: float | None = None  # from the top, as a share of the whole image's height
    columns: str = ""  # as `--columns` takes them
    scale_found: bool = field(default=False, compare=False)  # True if the scale was fitted to this log's range

    def __post_init__(self) -> None:
        if not (isinstance(self.format, str) and isinstance(self.columns, str)):
            raise InputError("a log's format and columns must be text")
        if self.rate_hz is not None:
            check_range("rate", self.rate_hz, 0.1, 1000)
        if self.horizon is not None:
            check_range("horizon", self.horizon, -1000, 0.9)
        if self.steering_scale is not None:
            check_range("the size of the steering scale", abs(self.steering_scale), 1e-6, 1e6)
        if self.steering_centre is not None:
            check_range("steering centre", self.steering_centre, -1e6, 1e6)

    def __str__(self) -> str:
        values = {"steering-scale": self.steering_scale, "steering-centre": self.steering_centre, "rate": self.rate_hz}
        values["horizon"] = self.horizon
        words = [f"--{name} {value:g}" for name, value in values.items() if value is not None]
        if self.columns:
            words.append(f"--columns {self.columns}")
        options = f" with {' '.join(words)}" if words else ""
        return f"Imported from a {self.format}{options}."

    def as_logged(self, steering: float) -> float:
        """Convert steering from the range −1 to 1 back to the log's own units."""
        return steering / (self.steering_scale or 1) + (self.steering_centre or 0)


@dataclass(frozen=True)
class Source:
    """The size of a camera's images, how they are turned upright, and the part of them that is then kept."""

    rows: int = ROWS
    columns: int = COLUMNS
    crop: Crop = WHOLE  # top, bottom, left and right edge, as shares of the height and width
    rotation: int = 0  # degrees clockwise

    def __post_init__(self) -> None:
        check_range("image height", self.rows, 1, MAX_IMAGE_SIDE, whole=True)
        check_range("image width", self.columns, 1, MAX_IMAGE_SIDE, whole=True)
        if self.rotation not in (0, 90, 180, 270):
            raise InputError(f"images are rotated by 90, 180 or 270 degrees clockwise, not by {self.rotation!r:.20}")
        if len(self.crop) not in (2, 4):
            raise InputError(f"a crop must be top,bottom or top,bottom,left,right, not {self.crop}")
        top, bottom, left, right = edges = (*self.crop, 0, 1)[:4]
        for edge in edges:
            check_range("each edge of the crop", edge, 0, 1)
        if top >= bottom or left >= right:
            raise InputError(f"the crop {self.crop} keeps nothing: its edges go in the order top, bottom, left, right")
        object.__setattr__(self, "crop", tuple(map(float, edges)))

    def __str__(self) -> str:
        size = f"{self.columns}×{self.rows} images"
        if self.rotation:
            size += f" rotated by {self.rotation}°"
        return size if self.crop == WHOLE else f"{size} cropped to {','.join(f'{e:g}' for e in self.crop)}"

    def in_crop(self, row: float) -> float:
        """Convert the horizon's row from a share of the image's height to a share of the crop's height."""
        top, bottom = self.crop[:2]
        if row > top + 0.85 * (bottom - top):
            raise InputError(f"a horizon at {row:.2g} leaves too little ground in {self}")
        return (row - top) / (bottom - top)

    def in_image(self, row: float) -> float:
        """Convert a row from a share of the crop's height to a share of the image's height."""
        return self.crop[0] + row * (self.crop[1] - self.crop[0])

    @property
    def upright_shape(self) -> tuple[int, int]:
        return (self.columns, self.rows) if self.rotation % 180 else (self.rows, self.columns)

    def upright(self, pixels: Array) -> Array:
        return np.rot90(pixels, -self.rotation // 90) if self.rotation else pixels

    @property
    def has_detail(self) -> bool:
        """Whether the camera's images have more rows or columns than a frame."""
        return self.upright_shape[0] > ROWS or self.upright_shape[1] > COLUMNS

    def is_frame(self, shape: tuple[int, ...]) -> bool:
        """Return whether an image of this shape is a finished frame, rather than a camera image to be processed."""
        return shape == FRAME_SHAPE and not (self.rotation and (self.rows, self.columns) == shape[:2])

    def to_frame(self, image: Picture) -> Array:
        """Crop an image of this camera and average it down to a frame."""
        return np.array(self._cropped(image, *FRAME_SHAPE[:2]), order="C")

    @cached_property
    def detail_shape(self) -> tuple[int, int]:
        top, bottom, left, right = self.crop
        crop_shape = np.rint(np.multiply(self.upright_shape, (bottom - top, right - left)))
        shape = crop_shape.clip(FRAME_SHAPE[:2], DETAIL_SHAPE)
        return int(shape[0]), int(shape[1])

    def detail(self, image: Picture) -> Picture:
        """Return the same crop as the frame, at a size large enough to show thin lines and the ground's texture."""
        return self._cropped(image, *self.detail_shape)

    def _cropped(self, image: Picture, rows: int, columns: int) -> Picture:
        pixels = as_rgb(image)
        if pixels.shape[:2] != (self.rows, self.columns):
            raise InputError(
                f"an image must have shape {(self.rows, self.columns, 3)}, like those of the recording, "
                f"not {pixels.shape}"
            )
        top, bottom, left, right = self.crop
        height, width = self.upright_shape
        box = (left * width, top * height, right * width, bottom * height)
        x, y = round(box[0]), round(box[1])
        if math.dist(box, (x, y, x + columns, y + rows)) < 1e-6:  # whole pixels of the right size need no resampling
            return self.upright(pixels)[y : y + rows, x : x + columns]
        return Image.fromarray(self.upright(pixels)).resize((columns, rows), Image.Resampling.BILINEAR, box)

    def keep(self, image: Picture) -> tuple[Array, bytes]:
        """Return what a recording keeps of an image: the frame, and the detail as a JPEG (empty if there is none)."""
        pixels = as_rgb(image)
        jpeg = io.BytesIO()
        if self.has_detail:
            as_pillow(self.detail(pixels)).save(jpeg, "JPEG", quality=90, subsampling=0)
        return self.to_frame(pixels), jpeg.getvalue()

    def sized(self, rows: int, columns: int) -> "Source":
        """Return a source with the same crop and rotation, for images of another size."""
        return self if (rows, columns) == (self.rows, self.columns) else replace(self, rows=rows, columns=columns)
