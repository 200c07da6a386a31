"""How sure a network is that it knows the road.

Two clues: how well it can rebuild its input (Pomerleau, "Input Reconstruction Reliability Estimation", 1993)
and how high its steering hill stands. The paper uses the first alone, but raw scores do not compare between
networks. So each network has a logistic regression of its own, from the clues to the odds that it is looking
at its own road and not at a decoy.
"""

import numpy as np

from alvinn.net.costs import sigmoid
from alvinn.pilot.retina import shrink
from sim.arrays import Array

FIT = 0.5  # below this confidence a network is not fit to drive
CLUES = 3  # with the constant
MAX_LOG_ODDS = 6.0  # so that one very sure frame cannot outweigh many doubtful ones


def resemblance(retinas: Array, rebuilt: Array) -> Array:
    """Pearson's correlation of (..., 960) retinas with their (..., 240) reconstructions."""
    pair = np.empty((*rebuilt.shape[:-1], 3, rebuilt.shape[-1]), np.float32)
    pair[..., 0, :], pair[..., 1, :], pair[..., 2, :] = shrink(retinas), rebuilt, rebuilt.shape[-1] ** -0.5
    sums = np.vecdot(pair[..., :2, None, :], pair[..., None, :, :])
    seen, made = sums[..., 0, 2], sums[..., 1, 2]
    spread = (sums[..., 0, 0] - seen * seen) * (sums[..., 1, 1] - made * made)
    return np.asarray((sums[..., 0, 1] - seen * made) / np.sqrt(np.abs(spread) + 1e-6))


def clues(retinas: Array, hills: Array, rebuilt: Array) -> Array:
    found = np.ones((*hills.shape[:-1], CLUES), np.float32)
    found[..., 0] = resemblance(retinas, rebuilt)
    if hills.shape[-1] > 1:
        found[..., 1] = np.log(hills.max(axis=-1) + 1e-3)
    return found


def calibrate(found: Array, own: Array) -> Array:
    """Weights from clues to log-odds, with own road and decoy equally likely beforehand. Newton's method."""
    weight = np.where(own, 0.5 / own.mean(), 0.5 / (1 - own.mean()))
    ridge = 1e-4 * len(own)  # keeps the weights finite when the clues separate the two perfectly
    weights = np.zeros(CLUES)
    for _ in range(15):
        p = sigmoid(found @ weights)
        curvature = (found.T * (weight * p * (1 - p))) @ found + ridge * np.eye(CLUES)
        weights -= np.linalg.solve(curvature, found.T @ (weight * (p - own)) + ridge * weights)
    return weights
