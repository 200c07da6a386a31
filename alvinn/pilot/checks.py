"""A second look, for the network that steers: better steering, and the odds that it is right.

A witness is another network, with an unlike retina, so it is fooled by other things. The product of the two hills keeps
what they agree on. Both are also shown the picture as it would be from either side, where the steering must change by
a known amount. A logistic regression turns how well all this agrees into the odds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alvinn.data.geometry import Geometry, Ground
from alvinn.net import Network
from alvinn.net.costs import ACTIVATIONS, sigmoid
from alvinn.pilot.code import Heads, PaceCode, SteeringCode, firmed, softened
from alvinn.pilot.confidence import LOWEST_HILL, logistic_regression
from alvinn.pilot.retina import COLUMNS, PIXELS, ROWS, Retina, Retinas
from sim.arrays import Array
from sim.errors import InputError, check_range

SHIFT_M = 0.6
SIDES = (0, -1, 1)  # the picture itself, and the views from its left and its right
SIGNS = (
    "it sees no clear way",
    "its two networks disagree",
    "its steering does not follow a shifted view",
    "it steers far harder than it was taught to",
)
_GOOD = np.array([1, -1, -1, -1])  # the way in which each sign is better
AGREED = 0.03  # a smaller difference in steering counts for nothing
NEAR_LOCK, FADING = 0.85, 10.0  # a view that needs this much steering cannot show how much more, and fades out


class Witness(NamedTuple):
    retina: Retina
    network: Network  # its outputs are the steering hill alone


@dataclass(frozen=True, eq=False)
class Checks:
    witness: Witness | None = None
    swing: float = 0.0  # how far a view from SHIFT_M aside should change the softened steering; 0 if not taught views
    usual: tuple[float, ...] = (0,) * len(SIGNS)  # each of SIGNS in the lesson
    weights: tuple[float, ...] = (0,) * len(SIGNS)  # of their differences from that, in the log-odds
    constant: float = 20.0  # unless it is fitted, it always trusts

    def __post_init__(self) -> None:
        check_range("the checks' swing", self.swing, -10, 10)
        if not len(self.usual) == len(self.weights) == len(SIGNS):
            raise InputError("the checks are malformed")
        for number in (*self.usual, *self.weights, self.constant):
            check_range("a weight of the checks", number, -1e6, 1e6)

    def fitted(self, signs: Array, right: Array) -> "Checks":
        """To examples of which some were steered wrongly. A bad sign may count for nothing, but never for good."""
        terms, share = (
            np.column_stack([signs - signs.mean(axis=0), np.ones(len(signs))]),
            np.full(len(signs), 1 / len(signs)),
        )
        while ((fit := logistic_regression(terms, right, share))[:-1] * _GOOD < 0).any():
            terms[:, (fit[:-1] * _GOOD).argmin()] = 0
        *weights, constant = fit.tolist()
        return replace(self, usual=tuple(signs.mean(axis=0).tolist()), weights=tuple(weights), constant=constant)

    def log_odds(self, signs: Array) -> Array:
        return np.asarray((signs - self.usual) @ self.weights + self.constant)

    def worst(self, signs: Array) -> str:
        """Which of one frame's signs counts most against it."""
        return SIGNS[int(((signs - self.usual) * self.weights).argmin())]


def _shifted(weights: Array, ground: Ground, shift_m: float) -> Array:
    """(960, units) weights that answer as the given ones would from `shift_m` to the right. A view costs no more."""
    columns = np.arange(COLUMNS)
    slide = shift_m * ground.size_at(np.arange(ROWS, dtype=float)) / ground.width_m * COLUMNS
    read = (1 - np.abs(columns[:, None] - (columns + slide[:, None])[:, None])).clip(0)  # row, from, to
    return np.asarray((read @ weights.reshape(ROWS, COLUMNS, -1)).reshape(PIXELS, -1), np.float32)


class Answer(NamedTuple):
    steering: Array
    pace: Array  # NaN if it has learned none
    signs: Array  # (n, SIGNS) of how well the steering is founded


class SecondLook:
    def __init__(
        self, checks: Checks, own: Witness, code: SteeringCode, pace: PaceCode | None, geometry: Geometry | None
    ) -> None:
        theta = own.network.weights[-1][Heads.of(code, pace, rebuilds=False).pace].T
        self.pace, self.pace_layer = pace, (theta[1:], theta[0])
        ground, self.centre = (geometry.sight, geometry.vehicle.centre) if geometry else (None, 0.0)
        self.checks, self.code, self.reach = checks, code, code.reach(self.centre)
        self.witnesses = witnesses = [own, *filter(None, [checks.witness])]
        self.sides = np.array(SIDES if ground and checks.swing else SIDES[:1])
        self._retinas, self._activations = Retinas([each.retina for each in witnesses]), own.network.activations
        self.layers = []  # weights (witnesses, sides or 1, inputs, units) and biases
        for depth, thetas in enumerate(zip(*(each.network.weights for each in witnesses), strict=True)):
            last = depth == len(self._activations) - 1
            stacked = np.array([(theta[: code.units] if last else theta).T for theta in thetas], np.float32)
            weights = stacked[:, None, 1:]
            if depth == 0 and ground:
                weights = np.array([[_shifted(w[0], ground, side * SHIFT_M) for side in self.sides] for w in weights])
            self.layers.append((np.ascontiguousarray(weights), stacked[:, None, :1]))

    def __call__(self, planes: Array) -> Answer:
        """For (n, 3, 960) planes."""
        a = self._retinas.see(self._retinas.light(planes))[:, None]
        for (weights, bias), activation in zip(self.layers, self._activations, strict=True):
            hidden, a = a, ACTIVATIONS[activation].value(a @ weights + bias)
        weights, bias = self.pace_layer
        pace = self.pace.decode(sigmoid(hidden[0, 0] @ weights + bias)) if self.pace else np.full(len(planes), np.nan)
        hills = np.sqrt(a[0] * a[1]) if len(a) > 1 else a[0]  # (sides, n, units)
        answers = self.code.decode(np.concatenate([hills, a[[0, -1], 0]]))
        shares = softened((answers[:-2] - self.centre) / self.reach)
        heights = np.abs(hills.max(axis=-1)) + LOWEST_HILL
        counts = heights**2 * np.where(self.sides[:, None] == 0, 1, (FADING * (NEAR_LOCK - np.abs(shares))).clip(0, 1))
        shares += self.sides[:, None] * self.checks.swing
        mean = (shares * counts).sum(axis=0) / counts.sum(axis=0)
        scatter = (np.square(shares - mean) * counts).sum(axis=0) / counts.sum(axis=0)
        apart = np.square((answers[-1] - answers[-2]) / self.reach)
        signs = np.log([heights.mean(axis=0), apart + AGREED**2, scatter + AGREED**2])
        steering = (self.centre + self.reach * firmed(mean)).clip(*self.code.span)
        return Answer(steering, pace, np.column_stack([*signs, np.abs(mean)]))
