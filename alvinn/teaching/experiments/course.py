"""Tests the claims of the Stanford machine-learning course on driving data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alvinn.model.hills import SteeringCode
from alvinn.model.retina import Retina
from alvinn.net import Adam, Momentum, Network, lbfgs
from alvinn.net.network import INITIAL_RANGE
from alvinn.reports.figures import BLUE, ORANGE, new_figure
from alvinn.simulation.record import record
from alvinn.teaching.experiments.common import NO_FIGURE, Finding, Scale, over_seeds
from alvinn.training.descent import keep_symmetry
from alvinn.training.examples import Batch, Examples
from alvinn.training.lesson import make_lesson
from alvinn.training.metrics import rmse
from alvinn.training.settings import Settings
from sim.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "The course: initialisation, λ, optimisers, size and minima"
SETUP = """
The course classifies digits. Here the examples are 800 fixed views of the scripted expert's drive on `dirt`, and the
"new" examples come from another track. Unless an experiment varies them, networks are 960-8-30, the cost is the
cross-entropy, weights start within ±0.12, and training is 200 full-batch steps of L-BFGS. When the weights start at
zero, the units' gradients are kept equal, so that rounding errors cannot break the symmetry. The λ runs use only 100
examples and have 16 hidden units, so that the network can overfit. The optimisers get the same number of steps, not the
same time, at learning rates of 0.3 (momentum) and 0.02 (Adam).
"""
EXAMPLES = 800
FEW_EXAMPLES = 100  # for the experiments on λ and on local minima
STEPS = 200
STARTS = 6  # random initialisations, in the experiment on local minima
LAMBDAS = (0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100)
HIDDEN = (1, 2, 3, 4, 8, 16, 32)
OPTIMISERS = ("momentum", "Adam", "L-BFGS")


def _examples(seed: int, seconds: float, rng: np.random.Generator) -> Batch:
    lesson = make_lesson([record("dirt", "expert", seconds, seed)])
    examples = Examples(lesson.context.labeller, Retina(), Settings(reconstruction=False, clutter=False), rng)
    # Each example is made by its own call, because the frames of one call all get the same shift.
    draws = (examples.make(lesson.frames[[i]], lesson.labels[[i]]) for i in rng.integers(len(lesson), size=EXAMPLES))
    return Batch(*map(np.concatenate, zip(*draws, strict=True)))


class _Problem:
    """One seed's training examples and new examples, with methods to make, train and test networks on them."""

    def __init__(self, seed: int, scale: Scale) -> None:
        self.rng = np.random.default_rng(seed)
        self.training, self.new = (_examples(each, scale.lesson_s, self.rng) for each in (seed, seed + 500))

    def start(self, hidden: int = 8, initial_range: float = INITIAL_RANGE) -> Network:
        return Network.random([self.training.x.shape[1], hidden, self.training.y.shape[1]], self.rng, initial_range)

    def fit(self, network: Network, optimiser: str = "L-BFGS", l2: float = 1, count: int = EXAMPLES) -> Array:
        """Train the network in place, on the first `count` examples. Returns the cost after each step."""
        x, y = self.training.x[:count].astype(float), self.training.y[:count]
        costs: list[float] = []

        def objective(vector: Array) -> tuple[float, Array]:
            return replace(network, vector=vector).cost_and_gradient(x, y, l2)

        if optimiser == "L-BFGS":
            network.vector[:] = lbfgs(objective, network.vector, STEPS, costs.append)
            costs = costs or [objective(network.vector)[0]]  # L-BFGS takes no step if it has already converged
        else:
            stepper, rate = (Adam(network.vector), 0.02) if optimiser == "Adam" else (Momentum(network.vector), 0.3)
            tied = not network.vector.any()
            for _ in range(STEPS + 1):
                cost, gradient = objective(network.vector)
                costs.append(cost)
                if tied:
                    keep_symmetry(network, gradient)
                stepper.step(gradient, rate)
            del costs[0]
        return np.pad(costs, (0, STEPS - len(costs)), "edge")

    def errors(self, hidden: int, l2: float, count: int) -> list[float]:
        """Train a new network, and return its steering RMSE on the training examples and on new ones."""
        network = self.start(hidden)
        self.fit(network, l2=l2, count=count)
        parts = ((self.training.x[:count], self.training.steering[:count]), (self.new.x, self.new.steering))
        return [rmse(SteeringCode().decode(network.predict(x)) - steering) for x, steering in parts]


def run(seed: int, scale: Scale) -> dict[str, Any]:
    problem = _Problem(seed, scale)
    zero, random, same = problem.start(initial_range=0), problem.start(), problem.start()
    return {
        "start": [problem.fit(network, "momentum") for network in (zero, random)],
        "distinct": [len(np.unique(network.weights[0].round(6) + 0.0, axis=0)) for network in (zero, random)],
        "lambda": [problem.errors(16, l2, FEW_EXAMPLES) for l2 in LAMBDAS],
        "optimiser": [problem.fit(replace(same, vector=same.vector.copy()), name) for name in OPTIMISERS],
        "hidden": [problem.errors(units, 1, EXAMPLES) for units in HIDDEN],
        "minima": [_cost_at_rest(problem) for _ in range(STARTS)],
    }


def _cost_at_rest(problem: _Problem) -> float:
    """The cost at which a small network comes to rest. L-BFGS is restarted until the cost stops falling."""
    network = problem.start(3)
    last = np.inf
    for _ in range(20):
        cost = problem.fit(network, count=FEW_EXAMPLES)[-1]
        if last - cost < 1e-5:
            break
        last = cost
    return float(cost)


def report(runs: Sequence[dict[str, Any]]) -> tuple["Figure", list[Finding]]:
    results = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    figure, (start, penalty, optimiser, size, minima, spare) = new_figure(2, 3, (13, 7.5))
    spare.remove()
    for axes, key, names, title in (
        (start, "start", ("all zeros", "random"), "Initial weights (momentum)"),
        (optimiser, "optimiser", OPTIMISERS, "Optimisers"),
    ):
        axes.plot(np.arange(1, results[key].shape[2] + 1), results[key].mean(axis=0).T, label=names)
        axes.set(xlabel="step", ylabel="cost J", title=title, ylim=(0.9 * results[key].min(), 2.2 * results[key].min()))
        axes.legend(frameon=False)
    for axes, key, values, name in ((penalty, "lambda", LAMBDAS, "λ"), (size, "hidden", HIDDEN, "hidden units")):
        for index, (label, colour) in enumerate((("trained on", BLUE), ("new", ORANGE))):
            axes.plot(values, results[key][:, :, index].mean(axis=0), "o-", color=colour, label=label)
        axes.set(
            xscale="log", xlabel=name, ylabel="steering RMSE", ylim=(0, None), title=f"Underfit and overfit, by {name}"
        )
        axes.legend(frameon=False)
    size.set_xticks(HIDDEN, list(map(str, HIDDEN)))
    size.minorticks_off()
    minima.plot(results["minima"], "o", color=BLUE, alpha=0.5)
    minima.set(
        xticks=range(len(runs)),
        xlabel="set of examples",
        ylabel="cost J at rest",
        title=f"{STARTS} starts each, 960-3-30",
    )

    best = int(results["lambda"][:, :, 1].mean(axis=0).argmin())
    return figure, [
        Finding("Distinct hidden units of 8, from zeros", "1", over_seeds(results["distinct"][:, 0], ".0f")),
        Finding("Distinct hidden units of 8, from random", "8", over_seeds(results["distinct"][:, 1], ".0f")),
        *(
            Finding(
                f"RMSE on new views, lambda {LAMBDAS[i]:g}", NO_FIGURE, over_seeds(results["lambda"][:, i, 1], ".3f")
            )
            for i in sorted({0, best, len(LAMBDAS) - 1})
        ),
        *(
            Finding(f"Final cost, {name}", NO_FIGURE, over_seeds(results["optimiser"][:, i, -1]))
            for i, name in enumerate(OPTIMISERS)
        ),
        *(
            Finding(f"RMSE on new views, {HIDDEN[i]} hidden", NO_FIGURE, over_seeds(results["hidden"][:, i, 1], ".3f"))
            for i in (0, 3, 6)
        ),
        Finding(
            "Spread of the cost at rest, over starts", "above 0", over_seeds(np.ptp(results["minima"], axis=1), ".3f")
        ),
    ]
