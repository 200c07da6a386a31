"""The stages that conditions add. Each changes `image`, float32 (cars, 3, pixels), in place.

`strength` is (cars,), from 0 to 1. `points` is (cars, pixels): what each pixel shows, in the car's frame.
"""

import numpy as np

from sim.arrays import Array
from sim.camera import Camera
from sim.compiled import compiled

SHADE = (0.50, 0.53, 0.62)  # light from the sky alone is bluish
DUSK_LIGHT = (0.41, 0.30, 0.29)
MOONLIGHT = (0.04, 0.05, 0.08)
HEADLIGHTS = (1.0, 0.96, 0.84)
HEADLIGHT_M = 30.0
FOG_COLOUR = (196.0, 199.0, 203.0)
FOG_HALF_M = 25.0
RAIN_SKY = (176.0, 182.0, 192.0)
LENS_SHARE = 0.1
WIPER_S = 1.5  # the drops stay where they are for this long
_DROP_LAYOUTS = 12


@compiled
def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def _mottle(tile: Array, point: complex, texel_m: float) -> float:
    """Noise that is fixed to the ground."""
    last = len(tile) - 1
    value: float = tile[int(point.real / texel_m) & last, int(point.imag / texel_m) & last]
    return value


@compiled
def repairs(
    image: Array, strength: Array, texels: Array, overlay: Array, surface: Array, sample: Array, brightest: float
) -> None:
    """Patches of the road's own `surface` colour, only where it is paved. See `paint_road` and `paint_overlay`."""
    for car in range(len(image)):
        for pixel in range(image.shape[2] if strength[car] else 0):
            cover = overlay[car, pixel] >> 8 & 255
            if cover:
                level, paved = overlay[car, pixel] >> 16 & 255, (texels[car, pixel] >> 24) * strength[car] / 255**2
                for channel in range(3):
                    patch = surface[sample[car, pixel], channel] * level * brightest
                    image[car, channel, pixel] += (patch - image[car, channel, pixel] * cover) * paved


@compiled
def grain(
    image: Array, world: Array, sample: Array, turn: Array, shift: Array, footprint_m: Array, tile: Array
) -> None:
    """For a large picture: grit close by, and patches in the fields beyond the strip of texture."""
    for car in range(len(image)):
        for pixel in range(image.shape[2]):
            grit = max(1 - footprint_m[pixel] / 0.1, 0) * _mottle(tile, world[car, pixel], 0.012)
            across = (world[car, pixel] * turn[sample[car, pixel]] + shift[sample[car, pixel]]).imag
            field = _within(abs(across) / 4 - 3, 0.0, 1.0) * max(1 - footprint_m[pixel] / 12, 0)
            light = 1 + 0.035 * grit + 0.045 * field * _mottle(tile, world[car, pixel], 0.5)
            for channel in range(3):
                image[car, channel, pixel] *= light


@compiled
def shadows(image: Array, strength: Array, overlay: Array) -> None:
    for car in range(len(image)):
        for channel in range(3 if strength[car] else 0):
            lost = np.float32((1 - SHADE[channel]) * strength[car] / 255)
            for pixel in range(image.shape[2]):
                image[car, channel, pixel] -= image[car, channel, pixel] * lost * np.uint8(overlay[car, pixel])


@compiled
def wet_ground(image: Array, strength: Array, points: Array, world: Array, tile: Array) -> None:
    """Wet ground is darker, and mirrors the sky: more in puddles, and more at a glancing angle."""
    first = points.shape[1] - image.shape[2]
    for car in range(len(image)):
        for pixel in range(image.shape[2] if strength[car] else 0):
            ahead = points[car, first + pixel].real
            puddle = _within(_mottle(tile, world[car, pixel], 0.06) - 0.3, 0.0, 1.0)
            puddle += (0.25 - puddle) * _within(ahead / 30.0, 0.0, 1.0)  # far off, a pixel averages many
            mirrored = strength[car] * _within(ahead / 25.0, 0.3, 1.0) * (0.25 + 0.6 * puddle)
            for channel in range(3):
                wet = image[car, channel, pixel] * (1 - 0.3 * strength[car])
                image[car, channel, pixel] = wet + (RAIN_SKY[channel] - wet) * mirrored


@compiled
def overcast(image: Array, strength: Array) -> None:
    for car in range(len(image)):
        for channel in range(3 if strength[car] else 0):
            for pixel in range(image.shape[2]):
                image[car, channel, pixel] += (RAIN_SKY[channel] - image[car, channel, pixel]) * 0.75 * strength[car]


@compiled
def fog(image: Array, strength: Array, points: Array) -> None:
    for car in range(len(image)):
        for pixel in range(image.shape[2] if strength[car] else 0):
            distance = np.sqrt(points[car, pixel].real ** 2 + points[car, pixel].imag ** 2)
            hidden = strength[car] * (1 - np.exp2(np.float32(-min(distance / FOG_HALF_M, 30))))
            for channel in range(3):
                image[car, channel, pixel] += (FOG_COLOUR[channel] - image[car, channel, pixel]) * hidden


@compiled
def dusk(image: Array, strength: Array) -> None:
    for car in range(len(image)):
        for channel in range(3 if strength[car] else 0):
            light = np.float32(1 + (DUSK_LIGHT[channel] - 1) * strength[car])
            for pixel in range(image.shape[2]):
                image[car, channel, pixel] *= light


@compiled
def night(image: Array, strength: Array, points: Array) -> None:
    for car in range(len(image)):
        for pixel in range(image.shape[2] if strength[car] else 0):
            ahead, aside = max(points[car, pixel].real, 0.0), abs(points[car, pixel].imag)
            cone = _within((0.45 * ahead + 1.4 - aside) / (0.25 * ahead + 0.8), 0.0, 1.0)
            reach = max(1 - ahead / HEADLIGHT_M, 0.0)
            beam = cone * cone * (3 - 2 * cone) * reach * np.sqrt(reach)
            for channel in range(3):
                image[car, channel, pixel] *= 1 + (MOONLIGHT[channel] + HEADLIGHTS[channel] * beam - 1) * strength[car]


@compiled
def _refract(image: Array, strength: Array, under: Array, source: Array, cover: Array) -> None:
    shown = np.empty(len(under), np.float32)
    for car in range(len(image)):
        for channel in range(3 if strength[car] else 0):
            plane = image[car, channel]
            for index in range(len(under)):
                shown[index] = 1.1 * plane[source[index]]
            for index in range(len(under)):
                plane[under[index]] += (shown[index] - plane[under[index]]) * cover[index] * strength[car]


class Drops:
    """Rain on the lens. A drop is a small lens of its own: it shows a wider view, upside down."""

    def __init__(self, camera: Camera, seed: tuple[int, ...]) -> None:
        rng = np.random.default_rng([*seed, 2])
        self.layouts = [self._layout(camera, each) for each in rng.spawn(_DROP_LAYOUTS)]

    @staticmethod
    def _layout(camera: Camera, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The pixels under drops, the pixel that each shows instead, and how fully."""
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
        _refract(image, strength, *self.layouts[int(time / WIPER_S) % len(self.layouts)])
