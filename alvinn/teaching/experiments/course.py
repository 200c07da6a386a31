"""The claims of the Stanford machine-learning course, tried on driving data."""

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
The course classifies digits; here the examples are 800 fixed views of an expert's drive on `dirt`, and "new" ones come
from another track. Networks are 960-8-30 with cross-entropy, weights in ±0.12 and 200 full-batch steps of L-BFGS,
unless that is what is varied. From zeros, the units' gradients are kept equal against rounding.
The λ runs use only 100 examples and 16 hidden units, so that there is something to
overfit. The optimisers get the same number of steps, not of seconds, at rates of 0.3 (momentum) and 0.02 (Adam).
"""
EXAMPLES, FEW, STEPS, STARTS = 800, 100, 200, 6
LAMBDAS = (0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100)
HIDDEN = (1, 2, 3, 4, 8, 16, 32)
OPTIMISERS = ("momentum", "Adam", "L-BFGS")


def _examples(seed: int, seconds: float, rng: np.random.Generator) -> Batch:
    lesson = make_lesson([record("dirt", "expert", seconds, seed)])
    examples = Examples(lesson.context.labeller, Retina(), Settings(reconstruction=False, clutter=False), rng)
    # One example from each draw, because the frames of a draw share their shift.
    draws = (examples.make(lesson.frames[[i]], lesson.labels[[i]]) for i in rng.integers(len(lesson), size=EXAMPLES))
    return Batch(*map(np.concatenate, zip(*draws, strict=True)))


class _Bench:
    def __init__(self, seed: int, scale: Scale) -> None:
        self.rng = np.random.default_rng(seed)
        self.old, self.new = (_examples(each, scale.lesson_s, self.rng) for each in (seed, seed + 500))

    def start(self, hidden: int = 8, initial_range: float = INITIAL_RANGE) -> Network:
        return Network.random([self.old.x.shape[1], hidden, self.old.y.shape[1]], self.rng, initial_range)

    def fit(self, network: Network, optimiser: str = "L-BFGS", l2: float = 1, count: int = EXAMPLES) -> Array:
        """Train in place. Returns the cost after each step."""
        x, y = self.old.x[:count].astype(float), self.old.y[:count]
        costs: list[float] = []

        def objective(vector: Array) -> tuple[float, Array]:
            return replace(network, vector=vector).cost_and_gradient(x, y, l2)

        if optimiser == "L-BFGS":
            network.vector[:] = lbfgs(objective, network.vector, STEPS, costs.append)
            costs = costs or [objective(network.vector)[0]]  # it was at rest already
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
        """Steering RMSE on the training examples and on new ones."""
        self.fit(network := self.start(hidden), l2=l2, count=count)
        parts = ((self.old.x[:count], self.old.steering[:count]), (self.new.x, self.new.steering))
        return [rmse(SteeringCode().decode(network.predict(x)) - steering) for x, steering in parts]


def run(seed: int, scale: Scale) -> dict[str, Any]:
    bench = _Bench(seed, scale)
    zero, random, same = bench.start(initial_range=0), bench.start(), bench.start()
    return {
        "start": [bench.fit(network, "momentum") for network in (zero, random)],
        "distinct": [len(np.unique(network.weights[0].round(6) + 0.0, axis=0)) for network in (zero, random)],
        "lambda": [bench.errors(16, l2, FEW) for l2 in LAMBDAS],
        "optimiser": [bench.fit(replace(same, vector=same.vector.copy()), name) for name in OPTIMISERS],
        "hidden": [bench.errors(units, 1, EXAMPLES) for units in HIDDEN],
        "minima": [_settle(bench) for _ in range(STARTS)],
    }


def _settle(bench: _Bench) -> float:
    """The cost where a small network comes to rest: L-BFGS is restarted until it gains nothing more."""
    network, last = bench.start(3), np.inf
    for _ in range(20):
        if last - (cost := bench.fit(network, count=FEW)[-1]) < 1e-5:
            break
        last = cost
    return float(cost)


def report(runs: Sequence[dict[str, Any]]) -> tuple["Figure", list[Finding]]:
    r = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    figure, (start, penalty, optimiser, size, minima, spare) = new_figure(2, 3, (13, 7.5))
    spare.remove()
    for axes, key, names, title in (
        (start, "start", ("all zeros", "random"), "Initial weights (momentum)"),
        (optimiser, "optimiser", OPTIMISERS, "Optimisers"),
    ):
        axes.plot(np.arange(1, r[key].shape[2] + 1), r[key].mean(axis=0).T, label=names)
        axes.set(xlabel="step", ylabel="cost J", title=title, ylim=(0.9 * r[key].min(), 2.2 * r[key].min()))
        axes.legend(frameon=False)
    for axes, key, values, name in ((penalty, "lambda", LAMBDAS, "λ"), (size, "hidden", HIDDEN, "hidden units")):
        for index, (label, colour) in enumerate((("trained on", BLUE), ("new", ORANGE))):
            axes.plot(values, r[key][:, :, index].mean(axis=0), "o-", color=colour, label=label)
        axes.set(
            xscale="log", xlabel=name, ylabel="steering RMSE", ylim=(0, None), title=f"Underfit and overfit, by {name}"
        )
        axes.legend(frameon=False)
    size.set_xticks(HIDDEN, list(map(str, HIDDEN)))
    size.minorticks_off()
    minima.plot(r["minima"], "o", color=BLUE, alpha=0.5)
    minima.set(
        xticks=range(len(runs)),
        xlabel="set of examples",
        ylabel="cost J at rest",
        title=f"{STARTS} starts each, 960-3-30",
    )

    best = int(r["lambda"][:, :, 1].mean(axis=0).argmin())
    return figure, [
        Finding("Distinct hidden units of 8, from zeros", "1", over_seeds(r["distinct"][:, 0], ".0f")),
        Finding("Distinct hidden units of 8, from random", "8", over_seeds(r["distinct"][:, 1], ".0f")),
        *(
            Finding(f"RMSE on new views, lambda {LAMBDAS[i]:g}", NO_FIGURE, over_seeds(r["lambda"][:, i, 1], ".3f"))
            for i in sorted({0, best, len(LAMBDAS) - 1})
        ),
        *(
            Finding(f"Final cost, {name}", NO_FIGURE, over_seeds(r["optimiser"][:, i, -1]))
            for i, name in enumerate(OPTIMISERS)
        ),
        *(
            Finding(f"RMSE on new views, {HIDDEN[i]} hidden", NO_FIGURE, over_seeds(r["hidden"][:, i, 1], ".3f"))
            for i in (0, 3, 6)
        ),
        Finding("Spread of the cost at rest, over starts", "above 0", over_seeds(np.ptp(r["minima"], axis=1), ".3f")),
    ]
