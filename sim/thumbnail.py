"""Small pictures, for a notebook to show in an object's place."""

import io

import numpy as np
from PIL import Image, ImageDraw

from sim.arrays import Array
from sim.text import printable

WIDTH, BLUE, ORANGE, GREY = 768, "#0072B2", "#E69F00", "#B8C0CC"
_CAPTION = 24


class Thumbnail:
    """A caption, with `height` rows below it to `draw` on, from `top` down."""

    def __init__(self, caption: str, height: int) -> None:
        self.image, self.top = Image.new("RGB", (WIDTH, _CAPTION + height), "white"), _CAPTION
        self.draw = ImageDraw.Draw(self.image)
        self.draw.text((2, 3), printable(caption)[:200], "black", font_size=14)

    def add_row(self, pictures: Array, across: int) -> None:
        """uint8 RGB as it is; anything else as grey from −1 to 1."""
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
