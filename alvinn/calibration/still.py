"""Finds two things in the average of many pictures: where the road's streaks meet, and where the bonnet begins."""

import numpy as np
from scipy.ndimage import gaussian_filter

from alvinn.calibration.pairs import COLUMN, RIGHT, ROW, SHAPE, UP
from sim.arrays import Array

GROUPS = 5  # pictures are averaged in this many groups of similar steering, so a group's roads line up
ALIGNED = 0.1  # radians; a streak counts as pointing at a place if it misses by about this much or less
FIXED = 1.0  # an edge belongs to the car if its mean is this many times its spread over time
_NOISE = 0.008  # in the log image, an edge fainter than this is taken for noise
_OFF_CENTRE = np.linspace(-0.2, 0.2, 17)  # in a bend the streaks meet to one side
_INSIDE = (np.minimum(ROW, SHAPE[0] - 1 - ROW) > 1) & (np.minimum(COLUMN, SHAPE[1] - 1 - COLUMN) > 1)


def _gradients(log_images: Array) -> tuple[Array, Array]:
    """Return the images' gradients downward and to the right, each of shape (pictures, pixels, 3)."""
    down, right = np.gradient(gaussian_filter(log_images, (0, 0.8, 0.8, 0)), axis=(1, 2))
    return down.reshape(len(log_images), -1, 3), right.reshape(len(log_images), -1, 3)


def _outward(perspective: float, off_centre: Array | float = 0.0) -> Array:
    """Return the unit vector, in rows and columns, from the vanishing point to each pixel."""
    down, right = np.broadcast_arrays((1 - perspective * UP) * SHAPE[0], perspective * (RIGHT - off_centre) * SHAPE[1])
    return np.asarray(np.array([down, right]) / (np.hypot(down, right) + 1e-6), np.float32)


def streak_scores(log_images: Array, steering: Array, perspectives: Array) -> Array:
    """Return, for each perspective, the share of streaks that point at that perspective's horizon.

    Averaging over time smears whatever passes the car into a streak. The streaks point to where the car is heading.
    """
    middle_half = np.argsort(steering, kind="stable")[len(log_images) // 4 : len(log_images) - len(log_images) // 4]
    down, right = _gradients(np.array([log_images[rows].mean(axis=0) for rows in np.array_split(middle_half, GROUPS)]))
    # This is the structure tensor as a complex number. Half of its angle is the direction across the local edge.
    tensor = gaussian_filter(((down + 1j * right) ** 2).sum(axis=2).reshape(GROUPS, *SHAPE), (0, 1, 1))
    across = np.exp(0.5j * np.angle(tensor)).reshape(GROUPS, 1, -1)
    # A horizontal edge says nothing about the horizon's height, so it gets no weight.
    weights = np.abs(tensor).reshape(across.shape) ** 0.3 * np.abs(across.imag) * _INSIDE

    def score(perspective: float) -> float:
        outward = _outward(perspective, _OFF_CENTRE[:, None])
        miss = across.real * outward[0] + across.imag * outward[1]
        return float((weights * np.exp(-np.square(miss / ALIGNED).clip(0, 30))).sum(axis=2).max(axis=1).sum())

    return np.array(list(map(score, perspectives))) / (weights.sum() + 1e-9)


def bonnet(log_images: Array, perspective: float) -> float:
    """Return the share of the picture's height at which the car itself begins, or 1 if the car is out of view.

    The bonnet is an edge that lies across the motion and yet stays in place, so it must be travelling with the camera.
    A lane line stays in place too, but it runs along the motion.
    """
    down, right = _gradients(log_images)
    outward = _outward(perspective)[..., None]
    along = down * outward[0] + right * outward[1]
    fixed = (np.abs(along.mean(axis=0)) / (along.std(axis=0) + _NOISE)).max(axis=1).reshape(SHAPE)
    ahead = np.sort(fixed[:, SHAPE[1] * 3 // 8 : SHAPE[1] * 5 // 8], axis=1)[:, -3]
    low = UP[:: SHAPE[1]] < 0.65 / max(perspective, 1)
    rows = np.flatnonzero((ahead > FIXED) & low)
    return float(rows[0] / SHAPE[0]) if rows.size else 1.0
