"""Small pictures that a notebook shows in place of an object."""

import io

import numpy as np
from PIL import Image, ImageDraw

from sim.arrays import Array
from sim.text import printable

WIDTH = 768
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#B8C0CC"
_CAPTION = 24


class Thumbnail:
    """A picture with a caption, and `height` rows of pixels below the caption to `draw` on, starting at row `top`."""

    def __init__(self, caption: str, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH, _CAPTION + height), "white")
        self.top = _CAPTION
        self.draw = ImageDraw.Draw(self.image)
        self.draw.text((2, 3), printable(caption)[:200], "black", font_size=14)

    def add_row(self, pictures: Array, across: int) -> None:
        """Add a row of up to `across` pictures. uint8 is shown as RGB, and any other type as grey from −1 to 1."""
        side = WIDTH // across
        for index, picture in enumerate(pictures[:across]):
            pixels = picture if picture.dtype == np.uint8 else (picture.clip(-1, 1) * 127 + 128).astype(np.uint8)
            self.image.paste(
                Image.fromarray(pixels).resize((side - 3, side - 3), Image.Resampling.NEAREST), (index * side, self.top)
            )
        self.top += side

    def png(self) -> bytes:
        self.image.save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()
