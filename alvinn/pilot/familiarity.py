"""How sure a network is that it knows the road. learn/confidence.py fits this.

Pomerleau ("Input Reconstruction Reliability Estimation", 1993) asks how well the network can rebuild its
input. Those raw scores overlap between known and unknown roads and do not compare between networks. So there
are more clues here, and each network has a logistic regression of its own, from the clues to the odds
that it is looking at its own road and not at a decoy.

A saved model is fitted to the clues as they are defined here: changing them needs a new model format version.
"""

from typing import NamedTuple

import numpy as np

from alvinn.net.costs import sigmoid
from alvinn.pilot.code import height
from alvinn.pilot.retina import SMALL_PIXELS, SMALL_SHAPE, centring, first_channel, halved
from sim.arrays import Array, dot, typed

FIT = 0.68  # below this confidence, about two to one, a network is not fit to drive
MAX_LOG_ODDS = 6.0  # from the regression, which is too sure where its clues are extreme
SAME_COLOUR = 0.01  # a smaller squared distance between two colours counts for nothing
LOOK_SIZE = 48  # 4×4 blocks of three colours


class Comparison(NamedTuple):
    """Of a picture's look with the lesson's. Another real place is far nearer than any decoy, so none can be fitted."""

    usual: float  # the share of the lesson that counts as usual
    at_edge: float  # the log-odds that it adds at the edge of that,
    slope: float  # less this for each factor of e in the squared distance,
    least: float  # within these bounds
    most: float


COMPARISONS = (
    Comparison(0.9, 3.0, 5.0, 0, 7),  # the road ahead alone, so that the wheel passes just before a change of type
    Comparison(0.9, 1.5, 3.5, 0, 4),  # the whole picture, which tells one room or one game from another
    Comparison(0.98, 0, 2.2, -100, 0),  # beside the cluttered lesson: what is strange even there loses confidence
)
_, _AT_EDGE, _SLOPE, _LEAST, _MOST = np.array(COMPARISONS).T

_EDGES = centring(SMALL_SHAPE[1], 2.0).T.copy()
_HUE_FIRST = (np.eye(3) - 0.25).astype(np.float32)  # leaves a quarter of a colour's brightness
# Headlights: the log-odds of them are 8 times how much brighter the logarithm is just ahead than at the far sides,
# less 4.5. So it takes a picture nearly twice as bright ahead.
_BEAM, _BEAM_LEVEL = np.zeros(SMALL_SHAPE, np.float32), 4.5
_BEAM[9:, 6:10], _BEAM[:6, ::15] = 8 / 24, -8 / 12
# The look's four bands of rows. The rows from 10 m to the horizon are left out: the next road type shows there
# long before it matters. The first two, the sky and 7 to 10 m ahead, announce a change at the right moment.
_BANDS = np.array([[(a <= row < b) / (b - a) for a, b in ((0, 2), (5, 7), (7, 11), (11, 15))] for row in range(15)])
_BLOCKS = np.kron(_BANDS, np.repeat(np.eye(4) / 4, 4, axis=0)).astype(np.float32)
_MEAN = np.full((SMALL_PIXELS, 1), 1 / SMALL_PIXELS, np.float32)


class Clues(NamedTuple):
    """Each has a row for each picture."""

    resemblance: Array  # Pearson's correlation of the retina and its reconstruction
    hill: Array  # the logarithm of the steering hill's height
    # A unit vector: the colour of whatever the network takes for the road's shape. A one-channel retina cannot know
    # that, and shadows, which do not follow that shape, hardly move it.
    colour: Array
    headlit: Array  # from 0 to 1; a beam changes what the other clues mean
    look: Array  # the picture in blocks of colour

    def terms(self, usual_colour: Array) -> list[Array]:
        """What the regression weighs."""
        off = self.colour - usual_colour
        return [self.resemblance, self.hill, np.log(dot(off, off) + SAME_COLOUR)]


def headlit(green: Array) -> Array:
    """The chance that each picture is, from the halved logarithm of its green, (n, 240)."""
    return sigmoid(green @ _BEAM.ravel() - _BEAM_LEVEL)


def look_of(small: Array) -> Array:
    """(n, LOOK_SIZE), from the halved logarithm (n, 3, 240)."""
    blocks: Array = small.reshape(-1, SMALL_PIXELS) @ _BLOCKS
    return blocks.reshape(-1, LOOK_SIZE)


def clues(light: Array, inputs: Array, hills: Array, rebuilt: Array) -> Clues:
    seen, small = halved(first_channel(inputs)), halved(light)
    seen, rebuilt = seen - seen @ _MEAN, rebuilt - rebuilt @ _MEAN
    resemblance = dot(seen, rebuilt) / np.sqrt(dot(seen, seen) * dot(rebuilt, rebuilt) + 1e-6)
    shape = (rebuilt.reshape(-1, SMALL_SHAPE[1]) @ _EDGES).reshape(-1, 1, SMALL_PIXELS)
    colour = dot(small, shape) @ _HUE_FIRST
    colour /= np.sqrt(dot(colour, colour) + 1e-12)[:, None]
    return Clues(resemblance, np.log(height(hills)), colour, headlit(small[:, 1]), look_of(small))


class Familiarity(NamedTuple):
    # A row for daylight, and one for headlights:
    colour: Array  # (2, 3): the road's usual colour
    regression: Array  # (2, 4): the weights of `Clues.terms`, and a constant
    # A row for each of COMPARISONS. look @ whitening − centre is 1 long at the edge of the usual (Mahalanobis).
    whitening: Array  # (3, 48, 48)
    centre: Array  # (3, 48)

    @property
    def well_formed(self) -> bool:
        return [part.shape for part in self] == [(2, 3), (2, 4), (3, LOOK_SIZE, LOOK_SIZE), (3, LOOK_SIZE)]

    def log_odds(self, found: Clues) -> Array:
        by_day, by_night = (
            sum((weight * term for weight, term in zip(weights, found.terms(colour), strict=True)), constant)
            for colour, (*weights, constant) in zip(self.colour, self.regression.tolist(), strict=True)
        )
        fitted = np.minimum(by_day + (by_night - by_day) * found.headlit, MAX_LOG_ODDS)
        off = (found.look @ np.concatenate(self.whitening, axis=1) - self.centre.ravel()).reshape(-1, LOOK_SIZE)
        far = np.log(dot(off, off) + 1e-9).reshape(-1, len(COMPARISONS))
        by_look = np.minimum(np.maximum(_AT_EDGE - _SLOPE * far, _LEAST), _MOST).sum(axis=-1)
        return typed(np.maximum(fitted + by_look, -MAX_LOG_ODDS))
