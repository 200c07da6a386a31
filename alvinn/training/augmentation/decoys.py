"""Decoys: pictures that are not the network's road. Their target is no hill and a flat reconstruction.

A network that has only ever seen its own road finds that road in everything.
"""

from functools import lru_cache

import numpy as np

from alvinn.data.geometry import Ground
from alvinn.data.recording import Recording
from alvinn.model.retina import as_planes
from alvinn.model.roi import RegionOfInterest
from alvinn.training.augmentation.views import lens
from sim.arrays import Array, evenly_spaced
from sim.camera import COLUMNS, PIXELS, ROWS

_COUNT = 2048  # too many decoys for the hidden units to memorise
_FARTHEST_M = 80.0  # beyond this a road is narrower than a pixel
# This share of the decoys is made from the lesson's own pictures. Without them, a network trusts an upside-down camera.
_OWN_SHARE = 0.3
_MISPLACED_COUNT = 450  # the most pictures that `misplaced` makes
_BANDS = 5  # the road itself, then up to four lines or ruts


@lru_cache(maxsize=2)
def decoys(ground: Ground) -> Array:
    """Make a fixed bank of uint8 planes (n, 3, 960): roads of random widths and colours, noise, and blanks.

    The ranges are in metres, radians and levels of 255. A road is 1.6 to 12 m wide, and a line 12 cm to 1.5 m.
    """
    rng = np.random.default_rng(0)
    row, column = np.indices((ROWS, COLUMNS), float).reshape(2, -1)
    points = ground.to_ground(row, column)
    points *= np.minimum(_FARTHEST_M / (points.real * lens(ground)).clip(1), 1)
    ahead, right = (points.real * lens(ground)).astype(np.float32), points.imag.astype(np.float32)
    blur_m = np.hypot(np.ptp(right.reshape(ROWS, COLUMNS), axis=1).repeat(COLUMNS) / COLUMNS, right * ahead / 90) + 0.05

    def uniform(low: float, high: float) -> Array:
        return rng.uniform(low, high, (_COUNT, 1)).astype(np.float32)

    def normal(spread: float) -> Array:
        return rng.normal(0, spread, (_COUNT, 1)).astype(np.float32)

    def colour() -> Array:
        tint = rng.normal(0, 1, (_COUNT, 3)) * rng.choice([0.03, 0.25], (_COUNT, 1))
        return (uniform(50, 230) * np.exp(tint))[:, :, None].astype(np.float32)

    across = right - uniform(-1, 1) - normal(0.06) * ahead - normal(0.007) * ahead**2
    planes = np.repeat(colour(), PIXELS, axis=2)
    for band in range(_BANDS):
        middle, half = uniform(-3, 3), np.exp(uniform(-2.8, -0.3)) * (uniform(0, 1) < 0.5)
        low, high = (middle - half, middle + half) if band else (-uniform(0.8, 7), uniform(0.8, 5))
        cover = ((across - low) / blur_m + 0.5).clip(0, 1) - ((across - high) / blur_m + 0.5).clip(0, 1)
        planes += (colour() - planes) * cover[:, None]
    planes *= 1 + (uniform(0, 0.06) * rng.standard_normal((_COUNT, PIXELS), np.float32))[:, None]
    planes[:, :, ground.is_sky(row)] = colour()

    noisy = slice(0, _COUNT // 8)
    planes[noisy] = colour()[noisy] + uniform(0, 16)[noisy, None] ** 2 * (rng.random(planes[noisy].shape) - 0.5)
    return planes.clip(0, 255).astype(np.uint8)


def misplaced(recording: Recording, roi: RegionOfInterest) -> Array:
    """Make ROI frames in the lesson's own colours, as if the camera hung upside down or pointed at the walls."""
    roi_frames = []
    for count, index in enumerate(evenly_spaced(np.arange(len(recording)), _MISPLACED_COUNT).tolist()):
        pixels = np.asarray(recording.image(index))
        moved = (pixels[::-1], pixels[::-1, ::-1], np.roll(pixels, len(pixels) // 3, axis=0))[count % 3]
        roi_frames.append(roi.of_detail(moved))
    return np.array(roi_frames)


def draw_decoys(ground: Ground, own: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw decoys as float planes: made-up roads, and some of `own`, which are the lesson's misplaced ROI frames."""
    planes = decoys(ground)[rng.integers(_COUNT, size=count)].astype(np.float32)
    few = round(count * _OWN_SHARE)
    planes[:few] = as_planes(own[rng.integers(len(own), size=few)])
    return planes
