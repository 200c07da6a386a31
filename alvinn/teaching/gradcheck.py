"""The cases that `alvinn gradcheck` runs. Each compares a gradient from backpropagation with a numeric one.

"The course" is the Stanford machine-learning course, whose notation alvinn/net/network.py follows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from alvinn.model.retina import Retina
from alvinn.net import GradientCheck, Network, check_gradient
from alvinn.net.layout import count_weights, roll, unroll
from alvinn.net.mistakes import Gradient
from alvinn.simulation.record import record
from alvinn.training.lesson import make_lesson
from alvinn.training.own_gradient import OwnGradient
from alvinn.training.settings import Settings
from alvinn.training.trainer import Trainer
from sim.arrays import Array
from sim.defaults import MAX_SEED
from sim.errors import InputError, check_range

COURSE_LIMIT = 1e-9  # the relative difference below which the course's check passes
LIMIT = 1e-7  # larger and deeper networks gather more rounding error
_SAMPLED = 25  # how many weights are drawn from each layer of the driving network


class Case(NamedTuple):
    name: str
    sizes: Sequence[int]
    check: GradientCheck
    limit: float

    @property
    def passed(self) -> bool:
        return self.check.difference < self.limit

    def weight_name(self, index: int) -> str:
        """Name the weight at `index` of the unrolled vector, such as "Theta1[2, 0] (bias)"."""
        for layer, places in enumerate(roll(self.sizes, np.arange(count_weights(self.sizes))), 1):
            for row, column in np.argwhere(places == index):
                return f"Theta{layer}[{row}, {column}]" + (" (bias)" if column == 0 else "")
        raise IndexError(index)

    def as_dict(self) -> dict[str, Any]:
        difference = self.check.difference if np.isfinite(self.check.difference) else None
        return {"name": self.name, "difference": difference, "limit": self.limit, "passed": self.passed}


def _course_matrix(rows: int, columns: int) -> Array:
    """The course fills its check's matrices with sines, so that everyone gets the same numbers."""
    return np.sin(np.arange(1, rows * columns + 1)).reshape(columns, rows).T / 10


def _course_problem() -> tuple[Network, Array, Array]:
    """The network, inputs and targets of the course's own gradient check."""
    network = Network.from_vector([3, 5, 3], unroll([_course_matrix(5, 4), _course_matrix(3, 6)]))
    return network, _course_matrix(5, 3), np.eye(3)[np.arange(1, 6) % 3]


def _random_problem(sizes: Sequence[int], output: str, rng: np.random.Generator) -> tuple[Network, Array, Array]:
    return Network.random(sizes, rng, 1.0, output), rng.normal(size=(7, sizes[0])), rng.random((7, sizes[-1]))


def _case(
    name: str,
    problem: tuple[Network, Array, Array],
    l2: float,
    loss: str,
    limit: float,
    gradient: Gradient | None = None,
) -> Case:
    """Check `gradient`, or else the network's own. The numeric gradient always comes from the network's own cost."""
    network, x, y = problem

    def objective(vector: Array) -> tuple[float, Array]:
        moved = replace(network, vector=vector)
        cost, own = moved.cost_and_gradient(x, y, l2, loss)
        return cost, gradient(moved, x, y, l2) if gradient else own

    title = f"{name}, {'-'.join(map(str, network.sizes))}, {loss}, lambda {l2:g}"
    return Case(title, network.sizes, check_gradient(objective, network.vector), limit)


def _course_cases(gradient: Gradient | None = None) -> list[Case]:
    return [
        _case("the course's check", _course_problem(), l2, "cross-entropy", COURSE_LIMIT, gradient) for l2 in (0, 3)
    ]


def _deep_case(rng: np.random.Generator, gradient: Gradient | None = None) -> Case:
    return _case("deep", _random_problem([4, 6, 5, 4, 3], "sigmoid", rng), 1, "cross-entropy", LIMIT, gradient)


def _hull_gradient(network: Network, x: Array, y: Array, l2: float) -> Array:
    """The gradient of the mean squared error, built from Hull's derivatives of each example's estimate."""
    return -2 / len(x) * (y - network.predict(x))[:, 0] @ network.estimate_derivatives(x)


def _driving_case(seed: int, rng: np.random.Generator) -> Case:
    """Check the objective that `train` minimises, with its views, decoys and reconstruction, in float64."""
    lesson = make_lesson([record("two-lane", "novice", 10, seed)])
    trainer = Trainer(lesson.context, Retina(), Settings(l2=2, initial_range=0.12), rng)
    x, y, *_ = trainer.examples.make(lesson.frames[::8], lesson.labels[::8])
    network = trainer.network
    layers = roll(network.sizes, np.arange(len(network.vector)))
    sampled = np.concatenate([[layer[0, 0], *rng.choice(layer.ravel(), _SAMPLED, replace=False)] for layer in layers])
    check = check_gradient(
        lambda v: trainer.descent.objective(replace(network, vector=v), x, y, len(lesson)), network.vector, sampled
    )
    return Case(f"the driving objective, {'-'.join(map(str, network.sizes))}, sampled", network.sizes, check, LIMIT)


def _generator(seed: int) -> np.random.Generator:
    check_range("seed", seed, 0, MAX_SEED, whole=True)
    return np.random.default_rng(seed)


def check_built_in(seed: int = 0) -> list[Case]:
    rng = _generator(seed)
    return [
        *_course_cases(),
        _deep_case(rng),
        _case("the course's network", _course_problem(), 3, "mse", LIMIT),
        _case("deep, linear outputs", _random_problem([4, 6, 5, 4, 2], "linear", rng), 1, "mse", LIMIT),
        _case(
            "Hull's derivatives for each observation",
            _random_problem([3, 4, 4, 1], "linear", rng),
            0,
            "mse",
            LIMIT,
            _hull_gradient,
        ),
        _driving_case(seed, rng),
    ]


def check_student(function: Callable[..., Any], seed: int = 0) -> tuple[list[Case], str, str]:
    """Check a student's gradient function. Returns the cases, a description of any mistake, and any remark.

    The course asks for only three layers, so a function that fails on deeper networks gets a remark and still passes.
    """
    own = OwnGradient(function)
    rng = _generator(seed)
    cases = _course_cases(own)
    fault = own.fault(1)
    try:
        deep = [_deep_case(rng, own)]
        deep_fault = own.fault(3)
    except InputError as error:
        deep = []
        deep_fault = str(error)
    if deep_fault and not fault:
        remark = "Your gradient is right for one hidden layer, as the course asks, but cannot train deeper networks"
        return cases, "", f"{remark}: {deep_fault}"
    return cases + deep, fault, ""
