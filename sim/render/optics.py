"""The stages that every picture goes through. An `image` is float32 (cars, 3, pixels), in levels of 255."""

import numpy as np

from sim.arrays import Array
from sim.compiled import compiled

HAZE_M = 450.0  # clear air hides all but 1/e of the ground this far away
_ZERO, _ONE, _WHITE = np.float32(0), np.float32(1), np.float32(255)  # a plain number would widen the sums to float64
_HAZE_STEP = np.float32(1 / HAZE_M / 256)


@compiled
def cast_rays(points: Array, level: Array, drop: Array, tilt: Array, height: float, least_drop: float) -> None:
    """Fill `points` with the ground that each pixel shows, in its car's frame.

    `level` and `drop` are `Camera.rays`. A camera is pitched down by tilt.real and rolled by tilt.imag: small angles.
    """
    for car in range(len(points)):
        pitch, roll = tilt[car].real, tilt[car].imag
        for pixel in range(len(level)):
            ahead, right = level[pixel].real, level[pixel].imag
            reach = np.float32(height) / max(drop[pixel] + pitch * ahead + roll * right, np.float32(least_drop))
            points[car, pixel] = complex((ahead - pitch * drop[pixel]) * reach, (right - roll * drop[pixel]) * reach)


@compiled
def to_world(world: Array, points: Array, position: Array, facing: Array) -> None:
    """Fill `world` with the last of the `points`, those below the horizon."""
    for car in range(len(world)):
        below, turn, place = points[car, points.shape[1] - world.shape[1] :], facing[car], position[car]
        for pixel in range(len(below)):
            world[car, pixel] = below[pixel] * turn + place


@compiled
def look_up_sky(
    texels: Array, panorama: Array, level: Array, drop: Array, bearing: Array, tilt: Array, facing: Array, span: Array
) -> None:
    """`bearing` and `facing` are in the panorama's columns. `span` is the rise of its lowest row and of its highest."""
    rows, columns = panorama.shape
    for car in range(len(texels)):
        for pixel in range(texels.shape[1]):
            ahead, right = level[pixel].real, level[pixel].imag
            rise = -(drop[pixel] + tilt[car].real * ahead + tilt[car].imag * right) / np.sqrt(ahead**2 + right**2)
            row = min(max(int((rise - span[0]) * rows / (span[1] - span[0])), 0), rows - 1)
            texels[car, pixel] = panorama[row, int(bearing[pixel] + facing[car]) & (columns - 1)]


@compiled
def unpack(image: Array, texels: Array) -> None:
    """A texel is four bytes: red, green, blue and one more."""
    for car in range(len(texels)):
        for channel in range(3):
            for pixel in range(texels.shape[1]):
                image[car, channel, pixel] = np.uint8(texels[car, pixel] >> np.uint32(8 * channel))


@compiled
def lay_ground(image: Array, sky: Array, ground: Array, points: Array, haze: Array) -> None:
    """The sky fills the first pixels and haze the rest. Over the last lies the ground, fading with distance."""
    first = image.shape[2] - ground.shape[2]
    clarity = np.empty(ground.shape[2], np.float32)
    for car in range(len(image)):
        below = points[car, first:]
        for pixel in range(len(clarity)):
            left = max(_ONE - below[pixel].real * _HAZE_STEP, _ZERO)
            for _ in range(8):  # (1 − x/256)²⁵⁶ is exp(−x) within 0.001, and several times quicker
                left *= left
            clarity[pixel] = left
        for channel in range(3):
            plane, behind = image[car, channel], image[car, channel, first:]
            plane[:] = haze[channel]
            for pixel in range(sky.shape[2]):
                plane[pixel] = sky[car, channel, pixel]
            for pixel in range(len(clarity)):
                behind[pixel] += (ground[car, channel, pixel] - behind[pixel]) * clarity[pixel]


@compiled
def sense(frames: Array, image: Array, noise: Array, start: Array, gain: Array) -> None:
    """Fill uint8 (cars, pixels, 3) `frames`. Each car reads the bank of `noise` from its own `start`."""
    pixels = image.shape[2]
    for car in range(len(image)):
        grain, loudness = noise[start[car] : start[car] + 3 * pixels].reshape(3, pixels), gain[car]
        red, green, blue, frame = image[car, 0], image[car, 1], image[car, 2], frames[car].reshape(3 * pixels)
        for pixel in range(pixels):
            frame[3 * pixel] = min(max(red[pixel] + loudness * grain[0, pixel], _ZERO), _WHITE)
            frame[3 * pixel + 1] = min(max(green[pixel] + loudness * grain[1, pixel], _ZERO), _WHITE)
            frame[3 * pixel + 2] = min(max(blue[pixel] + loudness * grain[2, pixel], _ZERO), _WHITE)
