"""How sure a network is that it knows the road.

Pomerleau ("Input Reconstruction Reliability Estimation", 1993) asks how well the network can rebuild its
input. Those raw scores overlap between known and unknown roads and do not compare between networks. So there
are more clues here, and each network has a logistic regression of its own, from the clues to the odds
that it is looking at its own road and not at a decoy.

A saved calibration is fitted to the clues as they are defined here: changing them needs a new model format version.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alvinn.net.costs import sigmoid
from alvinn.pilot.retina import SMALL_PIXELS, SMALL_SHAPE, centring, shrink
from sim.arrays import Array, dot

FIT = 0.68  # below this confidence a network is not fit to drive
MAX_LOG_ODDS = 6.0  # from the regression, which is too sure where its clues are extreme
LOWEST_HILL = 1e-3
SAME_COLOUR = 0.01  # a smaller squared distance between two colours counts for nothing
# For each of three comparisons of a picture's look: the share of the lesson that counts as usual, the log-odds at
# that edge, how many are lost for each factor of e further off, and the least and most that it can add.
USUAL, AT_EDGE, SLOPE, LEAST, MOST = np.array(
    [
        (0.9, 3.0, 5.0, 0, 7),  # the road ahead, with the lesson's: a familiar look adds confidence,
        (0.9, 1.5, 3.5, 0, 4),  # as does the whole picture's;
        (0.98, 0, 2.2, -np.inf, 0),  # one that is strange even beside the cluttered lesson takes it away.
    ]
).T
RESEMBLANCE, HILL, HEADLIT, COLOUR, LOOK = 0, 1, 2, slice(3, 6), slice(6, 54)  # the columns of `clues`
SHAPES = [(2, 3), (2, 4), (3, 48, 48), (3, 48)]  # of a calibration's parts

EDGES = centring(SMALL_SHAPE[1], 2.0)
HUE_FIRST = (np.eye(3) - 0.25).astype(np.float32)  # leaves a quarter of a colour's brightness
# How much brighter a picture's logarithm is just ahead than at the far sides, times 8.
BEAM = np.zeros(SMALL_SHAPE, np.float32)
BEAM[9:, 6:10], BEAM[:6, ::15] = 8 / 24, -8 / 12
BEAM_LEVEL = 4.5
# The look's four bands of rows. The rows from 10 m to the horizon are left out: the next road type shows there
# long before it matters. The first two, the sky and 7 to 10 m ahead, announce a change at the right moment.
_BANDS = np.array([[(a <= row < b) / (b - a) for a, b in ((0, 2), (5, 7), (7, 11), (11, 15))] for row in range(15)])
BLOCKS = np.kron(_BANDS, np.repeat(np.eye(4) / 4, 4, axis=0)).astype(np.float32)
_AHEAD, _WHOLE = np.tile(np.arange(16) < 8, 3), np.ones(48, bool)
_MEAN = np.full((SMALL_PIXELS, 1), 1 / SMALL_PIXELS, np.float32)


def clues(light: Array, retinas: Array, hills: Array, rebuilt: Array) -> Array:
    """(networks, frames, clues), from the logarithm (frames, 3, 960) and the others (networks, frames, ...).

    RESEMBLANCE is Pearson's correlation of retina and reconstruction. HILL is the logarithm of the steering
    hill's height. COLOUR is a unit vector: the colour of whatever the network takes for the road's shape. A
    one-channel retina cannot know that, and shadows, which do not follow that shape, hardly move it.
    LOOK is the picture in 4×4 blocks of colour, which tells one room or one game from another.
    HEADLIT, from 0 to 1, says which calibration applies, because a beam changes what the other clues mean.
    """
    seen, small = shrink(retinas), shrink(light)
    seen -= seen @ _MEAN
    rebuilt = rebuilt - rebuilt @ _MEAN
    found = np.empty((*hills.shape[:-1], LOOK.stop), np.float32)
    spread = dot(seen, seen) * dot(rebuilt, rebuilt)
    found[..., RESEMBLANCE] = dot(seen, rebuilt) / np.sqrt(spread + 1e-6)
    found[..., HILL] = np.log(hills.max(axis=-1) + LOWEST_HILL)
    found[..., HEADLIT] = sigmoid(small[:, 1].dot(BEAM.ravel()) - BEAM_LEVEL)
    edges = small.reshape(-1, SMALL_SHAPE[1]).dot(EDGES).reshape(small.shape)
    colour = dot(rebuilt[..., None, :], edges) @ HUE_FIRST
    found[..., COLOUR] = colour / np.sqrt(dot(colour, colour) + 1e-12)[..., None]
    found[..., LOOK] = look_of(small)
    return found


def look_of(small: Array) -> Array:
    """(frames, 48), from the shrunken logarithm (frames, 3, 240)."""
    return np.asarray(small.reshape(-1, SMALL_PIXELS).dot(BLOCKS).reshape(len(small), -1))


class Calibration(NamedTuple):
    """Several networks' can be stacked in front."""

    # A row for daylight, and one for headlights:
    colour: Array  # (2, 3): the road's usual colour
    regression: Array  # (2, 4): the weights of resemblance, hill, how far the colour is off, and a constant
    # A row for each comparison. look @ whitening − centre is 1 long at the edge of the usual (Mahalanobis).
    whitening: Array  # (3, 48, 48)
    centre: Array  # (3, 48)

    def log_odds(self, found: Array) -> Array:
        """`found` is (..., frames, clues)."""
        both = dot(_terms(found[..., None, :], self.colour[..., None, :, :]), self.regression[..., None, :, :])
        fitted = both[..., 0] + (both[..., 1] - both[..., 0]) * found[..., HEADLIT]
        # Another real place is far nearer than any decoy, so the look is not left to the regression.
        off = found[..., None, :, LOOK] @ self.whitening
        off -= self.centre[..., None, :]
        far = np.log(dot(off, off) + 1e-9).swapaxes(-1, -2)
        by_look = np.minimum(np.maximum(AT_EDGE - SLOPE * far, LEAST), MOST).sum(axis=-1)
        return np.asarray(np.maximum(np.minimum(fitted, MAX_LOG_ODDS) + by_look, -MAX_LOG_ODDS))


class Evidence(NamedTuple):
    found: Array  # (examples, clues), of cluttered views and of decoys
    own: Array  # which of those are views
    looks: Array  # of views without clutter
    signs: Array  # of the second look at the cluttered views
    right: Array  # whether it steered them rightly


def _terms(found: Array, colour: Array) -> Array:
    off = found[..., COLOUR] - colour
    terms = np.empty((*off.shape[:-1], 4))
    terms[..., 3] = 1
    terms[..., :2] = found[..., :2]
    terms[..., 2] = np.log(dot(off, off) + SAME_COLOUR)
    return terms


def logistic_regression(terms: Array, truth: Array, share: Array) -> Array:
    """Newton's method. Each example counts by its `share`."""
    weights, ridge = np.zeros(terms.shape[1]), 1e-4  # it keeps the weights finite when the terms separate the two
    for _ in range(8):
        p = sigmoid(terms @ weights)
        curvature = (terms.T * (share * p * (1 - p))) @ terms + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, terms.T @ (share * (p - truth)) + ridge * weights)
    return weights


def _fit(found: Array, own: Array, counts: Array) -> tuple[Array, Array]:
    """With own road and decoy equally likely beforehand. An example counts by `counts`."""
    colour = counts[own] @ found[own, COLOUR]
    colour /= np.linalg.norm(colour) + 1e-12
    share = counts * np.where(own, 0.5 / counts[own].sum(), 0.5 / counts[~own].sum())
    return colour, logistic_regression(_terms(found, colour), own, share)


def _whiten(looks: Array, used: Array, usual_share: float) -> tuple[Array, Array]:
    whitening = np.zeros((len(used), len(used)), np.float32)
    spread = np.cov(looks[:, used].T) + 1e-4 * np.eye(used.sum())
    whitening[np.ix_(used, used)] = np.linalg.inv(np.linalg.cholesky(spread)).T
    mean = looks.mean(axis=0)
    whitening /= max(np.quantile(np.linalg.norm((looks - mean) @ whitening, axis=1), usual_share), 1)
    return whitening, mean @ whitening


def calibrate(evidence: Sequence[Evidence]) -> Calibration:
    found, own, looks, *_ = map(np.concatenate, zip(*evidence, strict=True))
    lit = found[:, HEADLIT].astype(float)
    # Each light also borrows a little from the other, in case it has few examples of its own.
    fits = [_fit(found, own, counts + 0.01) for counts in (1 - lit, lit)]
    whitenings = map(_whiten, (looks, looks, found[own, LOOK]), (_AHEAD, _WHOLE, _WHOLE), USUAL)
    return Calibration(*map(np.array, (*zip(*fits, strict=True), *zip(*whitenings, strict=True))))
