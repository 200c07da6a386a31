from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alvinn.net import Adam, Momentum, Network, check_gradient, lbfgs
from alvinn.net.costs import COSTS
from alvinn.net.layout import roll, unroll

# The Stanford machine-learning course's published 2-2-4 case.
PUBLISHED = {
    0: (7.407, [0.766138, 0.979897, -0.02754, -0.035844, -0.024929, -0.053862, 0.883417, 0.568762, 0.584668,
                0.598139, 0.459314, 0.344618, 0.256313, 0.311885, 0.478337, 0.36892, 0.259771, 0.322331]),
    4: (19.474, [0.76614, 0.9799, 0.37246, 0.49749, 0.64174, 0.74614, 0.88342, 0.56876, 0.58467,
                 0.59814, 1.92598, 1.94462, 1.98965, 2.17855, 2.47834, 2.50225, 2.52644, 2.72233]),
}  # fmt: skip
layers = st.lists(st.integers(1, 5), min_size=2, max_size=5)
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])


@pytest.mark.parametrize("l2", PUBLISHED)
def test_matches_the_published_case(l2):
    network = Network.from_vector([2, 2, 4], np.arange(1, 19) / 10)
    cost, gradient = network.cost_and_gradient(np.cos([[1, 2], [3, 4], [5, 6]]), np.eye(4)[[3, 1, 2]], l2)
    assert cost == pytest.approx(PUBLISHED[l2][0], abs=5e-4)
    assert gradient == pytest.approx(PUBLISHED[l2][1], abs=1e-5)


@given(layers)
def test_unrolling_round_trips(sizes):
    vector = Network.random(sizes, np.random.default_rng(0)).vector
    assert np.array_equal(unroll(roll(sizes, vector)), vector)


@given(layers, st.sampled_from([("cross-entropy", "sigmoid"), ("mse", "sigmoid"), ("mse", "linear")]))
def test_gradient_agrees_with_finite_differences(sizes, kind):
    rng = np.random.default_rng(1)
    network = Network.random(sizes, rng, 1.0, kind[1])
    x, y, importance = rng.normal(size=(6, sizes[0])), rng.random((6, sizes[-1])), rng.random(sizes[-1])
    check = check_gradient(
        lambda v: replace(network, vector=v).cost_and_gradient(x, y, 0.7, COSTS[kind[0]].weighted(importance)),
        network.vector,
    )
    assert check.difference < 1e-7


def test_mean_squared_error_has_no_factor_of_a_half():
    network = Network.from_vector([1, 1], [1, 2], "linear")  # 1 + 2x
    cost, gradient = network.cost_and_gradient([[1], [2]], [[0], [1]], loss="mse")
    assert cost == (3**2 + 4**2) / 2
    assert gradient.tolist() == [7, 11]
    assert network.estimate_derivatives([[1], [2]]).tolist() == [[1, 1], [1, 2]]


def test_a_saturated_wrong_answer_has_a_finite_cost():
    assert Network.from_vector([1, 1], [0, 5000]).cost_and_gradient([[1]], [[0]])[0] == 5000


@pytest.mark.parametrize("optimiser", [Momentum, Adam, lbfgs])
def test_each_optimiser_learns_exclusive_or(optimiser):
    network = Network.random([2, 6, 1], np.random.default_rng(0), 1.0)
    if optimiser is lbfgs:
        network.vector[:] = lbfgs(lambda v: replace(network, vector=v).cost_and_gradient(*XOR), network.vector, 200)
    else:
        stepper = optimiser(network.vector)
        for _ in range(1000):
            stepper.step(network.cost_and_gradient(*XOR)[1], 0.2)
    assert network.predict(XOR[0]) == pytest.approx(XOR[1], abs=0.1)


def test_adam_follows_the_papers_equations():
    gradients = np.random.default_rng(0).normal(size=(20, 3))
    adam, expected, m, v = Adam(np.zeros(3)), np.zeros(3), 0, 0
    for t, g in enumerate(gradients, 1):
        adam.step(g, 0.01)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        expected -= 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    assert adam.vector == pytest.approx(expected, rel=1e-9)


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match="18 weights"):
        Network.from_vector([2, 2, 4], np.zeros(17))
    with pytest.raises(ValueError, match="targets must have shape"):
        Network.from_vector([1, 1], [0, 0]).cost_and_gradient([[1], [2]], [1, 0])
