"""The drawing stages for weather and light. Each stage changes `image`, float32 (cars, 3, pixels), in place.

`strength` is (cars, 1, 1), from 0 to 1. `points` is (cars, pixels), and holds the point that each pixel shows, in the
car's frame.
"""

import numpy as np

from sim.arrays import Array
from sim.camera import Camera


def _colour(red: float, green: float, blue: float) -> Array:
    return np.array([red, green, blue], np.float32)[:, None]


SHADE = _colour(0.50, 0.53, 0.62)  # light from the sky alone is bluish
DUSK_LIGHT = _colour(0.41, 0.30, 0.29)
MOONLIGHT = _colour(0.04, 0.05, 0.08)
HEADLIGHTS = _colour(1.0, 0.96, 0.84)
HEADLIGHT_M = 30.0
FOG_COLOUR = _colour(196, 199, 203)
FOG_HALF_M = 25.0  # fog hides half of what is this far away
RAIN_SKY = _colour(176, 182, 192)
LENS_SHARE = 0.1  # the share of the picture that raindrops cover
WIPER_S = 1.5  # the drops stay where they are for this long
_DROP_LAYOUTS = 12


def shadows(image: Array, strength: Array, shade: Array) -> None:
    image *= 1 + (SHADE - 1) * (strength / 255 * shade[:, None])


def wet_ground(image: Array, strength: Array, points: Array, puddles: Array) -> None:
    """Wet ground is darker, and reflects the sky. The reflection is stronger in puddles and at a glancing angle."""
    glancing = (points.real / 25).clip(0.3, 1)
    image *= 1 - 0.3 * strength
    image += (RAIN_SKY - image) * (strength * (glancing * (0.25 + 0.6 * puddles))[:, None])


def overcast(image: Array, strength: Array) -> None:
    image += (RAIN_SKY - image) * (0.75 * strength)


def fog(image: Array, strength: Array, points: Array) -> None:
    hidden = 1 - np.exp2(np.maximum(np.abs(points) * (-1 / FOG_HALF_M), -30))
    image += (FOG_COLOUR - image) * (strength * hidden[:, None])


def dusk(image: Array, strength: Array) -> None:
    image *= 1 + (DUSK_LIGHT - 1) * strength


def night(image: Array, strength: Array, points: Array) -> None:
    ahead, aside = np.maximum(points.real, 0), np.abs(points.imag)
    cone = ((0.45 * ahead + 1.4 - aside) / (0.25 * ahead + 0.8)).clip(0, 1)
    reach = (1 - ahead / HEADLIGHT_M).clip(0, 1)
    beam = cone * cone * (3 - 2 * cone) * reach * np.sqrt(reach)
    image *= (1 + (MOONLIGHT - 1) * strength) + (HEADLIGHTS * strength) * beam[:, None]


class Drops:
    """Rain on the lens. Each drop acts as a small lens, which shows a wider view upside down."""

    def __init__(self, camera: Camera, seed: tuple[int, ...]) -> None:
        rng = np.random.default_rng([*seed, 2])
        self.layouts = [self._layout(camera, each) for each in rng.spawn(_DROP_LAYOUTS)]

    @staticmethod
    def _layout(camera: Camera, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Scatter drops at random. Returns the pixels that they cover, the pixel that each shows, and the opacity."""
        rows, columns = camera.rows, camera.columns
        cover, source = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.intp)
        squash = camera.focal[1] / camera.focal[0]
        while cover.mean() < LENS_SHARE:
            middle, centre, radius = rng.uniform([0, 0, 0.025 * columns], [rows, columns, 0.06 * columns])
            top, left = max(int(middle - radius / squash) - 1, 0), max(int(centre - radius) - 1, 0)
            box = np.s_[
                top : min(int(middle + radius / squash) + 2, rows), left : min(int(centre + radius) + 2, columns)
            ]
            row, column = np.mgrid[box]
            depth = radius - np.hypot((row - middle) * squash, column - centre)
            drop = (depth / max(0.25 * radius, 1) + 0.5 * (radius < 4)).clip(0, 1)
            from_row = (middle - 2.5 * (row - middle) - 0.1 * rows).clip(0, rows - 1).astype(int)
            from_column = (centre - 2.5 * (column - centre)).clip(0, columns - 1).astype(int)
            source[box] = np.where(drop > cover[box], from_row * columns + from_column, source[box])
            cover[box] = np.maximum(cover[box], drop)
        under = np.flatnonzero(cover)
        return under, source.ravel()[under], cover.ravel()[under] * 0.9

    def draw(self, image: Array, strength: Array, time: float) -> None:
        under, source, cover = self.layouts[int(time / WIPER_S) % len(self.layouts)]
        behind = image.take(under, axis=2)
        image[:, :, under] = behind + (image.take(source, axis=2) * 1.1 - behind) * (cover * strength)
