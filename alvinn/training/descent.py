"""One network going downhill, a batch at a time."""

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
LATER_LAYERS = 6.0  # times Adam's rate: with few inputs each, their weights have much further to grow
# Shares of the cost, beside 1 for each steering unit. The reconstruction has eight times as many outputs.
RECONSTRUCTION_IMPORTANCE, PACE_IMPORTANCE = 0.3, 2.0
HILL_BIAS = -2.0  # a hill's units average about 1/(1 + e²). Starting there helps a live lesson's first seconds
DIVERGED = 20.0  # times the first cost, at which training gives up


def start_network(settings: Settings, inputs: int, heads: Heads, rng: np.random.Generator) -> Network:
    output = "linear" if settings.outputs == 1 else "sigmoid"
    sizes = (inputs, *settings.hidden_layers, heads.size)
    network = Network.random(sizes, rng, settings.initial_range, output, dtype=np.float32)
    if output == "sigmoid" and settings.initial_range:
        network.weights[-1][: heads.hills, 0] += HILL_BIAS
    return network


def importance(heads: Heads) -> Array:
    """Each output's share of the cost."""
    shares = np.ones(heads.size, np.float32)
    shares[heads.pace], shares[heads.picture] = PACE_IMPORTANCE, RECONSTRUCTION_IMPORTANCE
    if shares[heads.pace].size:  # the hidden units have more to do, so the picture gets less of them
        shares[heads.picture] /= 2
    return shares


def diverged(sign: str) -> InputError:
    return InputError(f"training diverged ({sign}) and nothing was saved; lower the learning rate or λ")


def keep_symmetry(network: Network, gradient: Array) -> None:
    """From zero weights a layer's units all have one gradient. Rounding does not quite, and descent magnifies that."""
    for into, out_of in pairwise(roll(network.sizes, gradient)):
        into[:], out_of[:, 1:] = into[0], out_of[:, 1:2]


class Descent:
    """It changes `network` in place."""

    def __init__(self, network: Network, heads: Heads, settings: Settings) -> None:
        self.network, self.settings, self.importance = network, settings, importance(heads)
        self.gives_up = True  # when the cost diverges
        self._cost, self._own = COSTS[settings.cost].weighted(self.importance), checked_gradient(settings)
        self._tied = not network.vector.any()
        self._first_cost: float | None = None
        self.restart()

    def restart(self) -> None:
        """Forget the steps so far."""
        vector, first, settings = self.network.vector, self.network.weights[0].size, self.settings
        rate = settings.learning_rate or LEARNING_RATES.get(settings.optimiser, 0.0)
        self._optimisers: list[tuple[Adam | Momentum, slice, float]]
        if settings.optimiser == "adam":
            parts = ((slice(first), rate), (slice(first, None), rate * LATER_LAYERS))
            self._optimisers = [(Adam(vector[part]), part, own_rate) for part, own_rate in parts]
        else:
            self._optimisers = [(Momentum(vector), slice(None), rate)]

    def objective(self, network: Network, x: Array, y: Array, frames: int) -> tuple[float, Array]:
        """The cost and its gradient. λ is shared out so that a batch stands for all the lesson's `frames`."""
        l2 = self.settings.penalty(frames) * len(x) / frames
        with np.errstate(over="ignore", invalid="ignore"):
            cost, gradient = network.cost_and_gradient(x, y, l2, self._cost)
        return cost, self._own.weighted(network, x, y, l2, self.importance) if self._own else gradient

    def step(self, x: Array, y: Array, frames: int, rate_share: float = 1.0) -> float:
        """At that share of the learning rate. Returns the cost before it."""
        cost, gradient = self.objective(self.network, x, y, frames)
        self._first_cost = self._first_cost or max(cost, 1.0)
        if not cost < (DIVERGED * self._first_cost if self.gives_up else np.inf):
            raise diverged(f"the cost went from {self._first_cost:.3g} to {cost:.3g}")
        if self._tied:
            keep_symmetry(self.network, gradient)
        for optimiser, part, rate in self._optimisers:
            optimiser.step(gradient[part], rate * rate_share)
        return cost
