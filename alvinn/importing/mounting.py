"""Detects from the pictures whether a camera is mounted upside down or on its side.

Averaged over a drive, the ground is smeared into streaks that lean together toward the horizon, like a Λ. The rotation
that shows this shape most clearly is the one that makes the pictures upright.
"""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from sim.arrays import Array

SAMPLES = 300  # pictures to average
FEWEST = 20  # with fewer pictures, no turn is suggested
CLEAR = 0.12  # the least lean that shows a road; upright real recordings have 0.15 to 0.7
BETTER = 0.6  # a turn is suggested if the unturned pictures have less than this share of the best lean
_SIDE = 48  # pixels, of a shrunk picture
_GROUND = slice(18, None)  # the rows that are taken to show the ground


def shrunk(picture: Array) -> Array:
    return np.asarray(Image.fromarray(picture).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2))


def _lean(log_images: Array) -> float:
    """Measure how much the edges in the lower part of the picture lean toward its middle, from −1 to 1."""
    down, right = (slope[_GROUND] for slope in np.gradient(gaussian_filter(log_images, (0.8, 0.8, 0)), axis=(0, 1)))
    strength = np.sqrt((down**2 + right**2).sum(axis=2)) + 1e-6
    inward = 2 * (down * right).sum(axis=2) / strength * np.sign(_SIDE / 2 - 0.5 - np.arange(_SIDE))
    return float(inward.sum() / strength.sum())


def turn_needed(pictures: Array) -> int:
    """The clockwise turn, in degrees, that makes these `shrunk` pictures upright. It is 0 if the evidence is weak."""
    mean = np.log(pictures + 20.0).mean(axis=0)
    leans = np.array([_lean(np.rot90(mean, -quarters)) for quarters in range(4)])
    conclusive = len(pictures) >= FEWEST and leans.max() > CLEAR and leans[0] < BETTER * leans.max()
    return 90 * int(leans.argmax()) if conclusive else 0
