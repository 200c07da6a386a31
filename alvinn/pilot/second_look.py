"""A second look, for the network that steers: better steering, and the odds that it is right.

The network is also shown the picture as it would be from either side, where the steering must change by a known amount.
A logistic regression turns how well the three answers agree into the odds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alvinn.data.geometry import Geometry, Ground
from alvinn.net import Network
from alvinn.net.costs import sigmoid
from alvinn.net.layout import unroll
from alvinn.pilot.code import SteeringCode, height
from sim.arrays import Array, dot
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError, check_range

SHIFT_M = 0.6  # far enough to be fooled differently, and well within the views that were taught
SIDES = (0, -1, 1)  # the picture itself, and the views from its left and its right
SIGNS = (
    "it sees no clear way",
    "its steering does not follow a shifted view",
    "it steers far harder than it was taught to",
)
AGREED = 0.03  # of full steering; a smaller difference counts for nothing
# A view that needs this share of full steering cannot show how much more. It fades out over the tenth before that.
NEAR_LOCK, FADING = 0.85, 0.1


@dataclass(frozen=True, eq=False)
class Checks:
    swing: float = 0.0  # how far a view from SHIFT_M aside should change the steering; 0 if not taught views
    usual: tuple[float, ...] = (0,) * len(SIGNS)  # each of SIGNS in the lesson
    weights: tuple[float, ...] = (0,) * len(SIGNS)  # of their differences from that, in the log-odds
    constant: float = 20.0  # unless it is fitted, it always trusts

    def __post_init__(self) -> None:
        check_range("the checks' swing", self.swing, -10, 10)
        if not len(self.usual) == len(self.weights) == len(SIGNS):
            raise InputError("the checks are malformed")
        for number in (*self.usual, *self.weights, self.constant):
            check_range("a weight of the checks", number, -1e6, 1e6)

    def trust(self, signs: Array) -> Array:
        """The chance that it steers rightly."""
        return sigmoid((signs - np.array(self.usual)) @ np.array(self.weights) + self.constant)

    def worst(self, signs: Array) -> str:
        """Which of one frame's signs counts most against it."""
        return SIGNS[int(((signs - self.usual) * self.weights).argmin())]


def _shifted(theta: Array, ground: Ground, shift_m: float) -> Array:
    """First-layer weights that answer as the given ones would from `shift_m` to the right. So a view needs no warp."""
    columns = np.arange(COLUMNS)
    slide = shift_m * ground.size_at(np.arange(ROWS, dtype=float)) / ground.width_m * COLUMNS
    read = (1 - np.abs(columns[:, None] - (columns + slide[:, None])[:, None])).clip(0)  # row, from, to
    moved = read @ theta[:, 1:].T.reshape(-1, ROWS, COLUMNS, len(theta))
    return np.column_stack([theta[:, 0], moved.reshape(-1, len(theta)).T])


def _from_sides(network: Network, units: int, ground: Ground, sides: Sequence[int]) -> Network:
    """Copies of a network, one for each side, as one wide network that gives only their hills."""
    first, *later = network.weights
    later[-1] = later[-1][:units]
    copies = [_shifted(first, ground, side * SHIFT_M) for side in sides]
    apart = np.eye(len(copies), dtype=np.float32)
    thetas = [np.vstack(copies)]
    thetas += [np.column_stack([np.tile(theta[:, 0], len(copies)), np.kron(apart, theta[:, 1:])]) for theta in later]
    return Network((network.sizes[0], *map(len, thetas)), unroll(thetas).astype(np.float32), network.output)


class SecondLook:
    def __init__(self, checks: Checks, network: Network, code: SteeringCode, geometry: Geometry | None) -> None:
        self._code, self._centre = code, geometry.vehicle.centre if geometry else 0.0
        self._reach, ground = code.reach(self._centre), geometry.sight if geometry and checks.swing else None
        sides = SIDES if ground else SIDES[:1]
        self._swings, self._is_centre = np.multiply(sides, checks.swing), 1.0 * np.equal(sides, 0)
        self._aside = ground and _from_sides(network, code.units, ground, sides[1:])

    def __call__(self, inputs: Array, hill: Array) -> tuple[Array, Array]:
        """The steering, and (n, SIGNS) signs of how well it is founded. `inputs` and `hill` are the network's own."""
        units, sides = self._code.units, len(self._swings)
        hills = np.concatenate([hill, self._aside.predict(inputs)], axis=1) if self._aside else hill
        shares = (self._code.decode(hills.reshape(-1, units)).reshape(-1, sides) - self._centre) / self._reach

        heights = height(hills.reshape(-1, units)).reshape(-1, sides)
        room = np.maximum(((NEAR_LOCK - np.abs(shares)) / FADING).clip(0, 1), self._is_centre)
        counts = heights * heights * room
        counts /= counts.sum(axis=-1, keepdims=True)
        shares += self._swings  # what each view says that the car itself should steer
        mean = dot(shares, counts)
        scatter = dot(np.square(shares - mean[:, None]), counts)

        doubts = (heights.sum(axis=-1) / sides, scatter + AGREED**2)
        signs = np.concatenate([each[:, None] for each in (*map(np.log, doubts), np.abs(mean))], axis=1)
        return (self._centre + self._reach * mean).clip(*self._code.span), signs
