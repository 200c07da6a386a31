"""Tells from its pictures whether a camera is mounted upside down, or on its side.

Averaged over a drive, the ground is smeared into streaks that lean together toward the horizon, like a Λ. The turn that
shows that shape most clearly is the upright one.
"""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from sim.arrays import Array

SAMPLES, FEWEST = 300, 20  # pictures
CLEAR = 0.12  # the least lean that shows a road; upright real recordings have 0.15 to 0.7
BETTER = 0.6  # a turn is suggested if the pictures as they are have less than this share of its lean
_SIDE, _GROUND = 48, slice(18, None)


def shrunk(picture: Array) -> Array:
    return np.asarray(Image.fromarray(picture).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2))


def _lean(log_images: Array) -> float:
    """From −1 to 1: how far the edges in the lower picture lean toward its middle."""
    down, right = (slope[_GROUND] for slope in np.gradient(gaussian_filter(log_images, (0.8, 0.8, 0)), axis=(0, 1)))
    strength = np.sqrt((down**2 + right**2).sum(axis=2)) + 1e-6
    inward = 2 * (down * right).sum(axis=2) / strength * np.sign(_SIDE / 2 - 0.5 - np.arange(_SIDE))
    return float(inward.sum() / strength.sum())


def turn_needed(pictures: Array) -> int:
    """In degrees clockwise, from `shrunk` pictures; 0 if they are upright or do not tell."""
    mean = np.log(pictures + 20.0).mean(axis=0)
    leans = np.array([_lean(np.rot90(mean, -quarters)) for quarters in range(4)])
    tells = len(pictures) >= FEWEST and leans.max() > CLEAR and leans[0] < BETTER * leans.max()
    return 90 * int(leans.argmax()) * bool(tells)
