"""Gradient descent for one network, a batch at a time."""

from itertools import pairwise

import numpy as np

from alvinn.model.hills import Heads
from alvinn.net import Adam, Momentum, Network
from alvinn.net.costs import COSTS
from alvinn.net.layout import roll
from alvinn.training.own_gradient import checked_gradient
from alvinn.training.settings import Settings
from sim.arrays import Array
from sim.errors import InputError

BATCH = 64  # examples in a step
LEARNING_RATES = {"adam": 0.002, "momentum": 0.05}  # the playground shows what other rates do
# With Adam, the layers after the first learn at this multiple of the rate. Their units have few inputs each, so their
# weights have much further to grow.
LATER_LAYERS_RATE = 6.0
# How much an output counts in the cost, where a steering output counts 1. The reconstruction has eight times as many
# outputs as the steering.
RECONSTRUCTION_IMPORTANCE, PACE_IMPORTANCE = 0.3, 2.0
# A hill's outputs average about 1/(1 + e²). Starting them there helps in the first seconds of live learning.
HILL_BIAS = -2.0
DIVERGED = 20.0  # training gives up when the cost reaches this multiple of the first cost


def start_network(settings: Settings, inputs: int, heads: Heads, rng: np.random.Generator) -> Network:
    """Make the untrained network, with small random weights."""
    output = "linear" if settings.outputs == 1 else "sigmoid"
    sizes = (inputs, *settings.hidden_layers, heads.size)
    network = Network.random(sizes, rng, settings.initial_range, output, dtype=np.float32)
    if output == "sigmoid" and settings.initial_range:
        network.weights[-1][: heads.hills, 0] += HILL_BIAS
    return network


def importance(heads: Heads) -> Array:
    """Return how much each output counts in the cost."""
    shares = np.ones(heads.size, np.float32)
    shares[heads.pace] = PACE_IMPORTANCE
    shares[heads.picture] = RECONSTRUCTION_IMPORTANCE
    if shares[heads.pace].size:  # the hidden units must learn the pace too, so the reconstruction counts less
        shares[heads.picture] /= 2
    return shares


def diverged(symptom: str) -> InputError:
    return InputError(f"training diverged ({symptom}) and nothing was saved; lower the learning rate or λ")


def keep_symmetry(network: Network, gradient: Array) -> None:
    """Give all the units of each hidden layer exactly the same gradient, in place.

    When training starts from zero weights, these gradients are equal in theory. Rounding makes them differ slightly,
    and descent would magnify the difference.
    """
    for into, out_of in pairwise(roll(network.sizes, gradient)):
        into[:], out_of[:, 1:] = into[0], out_of[:, 1:2]


class Descent:
    """Takes steps of gradient descent, which change `network` in place."""

    def __init__(self, network: Network, heads: Heads, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.importance = importance(heads)
        self.gives_up = True  # whether to stop when the cost grows too much; a cost that is not finite always stops
        self._cost = COSTS[settings.cost].weighted(self.importance)
        self._own = checked_gradient(settings)  # a student's backpropagation, if one was given
        self._started_at_zero = not network.vector.any()
        self._first_cost: float | None = None
        self.restart()

    def restart(self) -> None:
        """Make new optimisers, which remember nothing of the steps so far."""
        vector, settings = self.network.vector, self.settings
        first = self.network.weights[0].size  # the number of weights in the first layer
        rate = settings.learning_rate or LEARNING_RATES.get(settings.optimiser, 0.0)
        self._optimisers: list[tuple[Adam | Momentum, slice, float]]
        if settings.optimiser == "adam":
            parts = ((slice(first), rate), (slice(first, None), rate * LATER_LAYERS_RATE))
            self._optimisers = [(Adam(vector[part]), part, own_rate) for part, own_rate in parts]
        else:
            self._optimisers = [(Momentum(vector), slice(None), rate)]

    def objective(self, network: Network, x: Array, y: Array, frames: int) -> tuple[float, Array]:
        """Return a batch's cost and gradient. λ is scaled by the batch's share of the lesson's `frames`."""
        l2 = self.settings.penalty(frames) * len(x) / frames
        with np.errstate(over="ignore", invalid="ignore"):
            cost, gradient = network.cost_and_gradient(x, y, l2, self._cost)
        return cost, self._own.weighted(network, x, y, l2, self.importance) if self._own else gradient

    def step(self, x: Array, y: Array, frames: int, rate_share: float = 1.0) -> float:
        """Take one step at `rate_share` of the learning rate, and return the cost before the step."""
        cost, gradient = self.objective(self.network, x, y, frames)
        self._first_cost = self._first_cost or max(cost, 1.0)
        if not cost < (DIVERGED * self._first_cost if self.gives_up else np.inf):
            raise diverged(f"the cost went from {self._first_cost:.3g} to {cost:.3g}")
        if self._started_at_zero:
            keep_symmetry(self.network, gradient)
        for optimiser, part, rate in self._optimisers:
            optimiser.step(gradient[part], rate * rate_share)
        return cost
