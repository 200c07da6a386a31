"""Finds what is wrong with a student's backpropagation, by making each usual mistake and comparing the gradients."""

from collections.abc import Callable, Sequence

import numpy as np

from alvinn.net.check import check_gradient
from alvinn.net.costs import Array, sigmoid
from alvinn.net.layout import roll
from alvinn.net.network import Network, with_bias

Gradient = Callable[[Network, Array, Array, float], Array]  # from a network, x, y and λ
TOLERANCE = 1e-6
HINTS = {
    "no slope": "A hidden layer's δ must be multiplied by the sigmoid's slope, a (1 − a).",
    "slope of a": "The sigmoid's slope is a (1 − a); you put a through the sigmoid a second time.",
    "output slope": "With the cross-entropy the outputs' δ is just a − y: the sigmoid's slope cancels.",
    "wrong column": "Going back, drop the bias of Θ, which is column 0, and not the last column.",
    "sign": "The outputs' δ is a − y, not y − a.",
    "no mean": "Divide the sum over the examples by their number, m.",
    "no bias": "The biases, in column 0, have a gradient too: δ times an input of 1.",
    "no penalty": "The penalty is missing: add (λ/m) Θ outside column 0.",
    "bias penalised": "The biases, in column 0, are not penalised.",
    "penalty not shared": "Divide the penalty by m too: it is (λ/m) Θ.",
    "penalty halved": "The ½ in the cost's penalty cancels, so its gradient is (λ/m) Θ.",
    "unrolled by rows": 'Unroll each matrix column by column: ravel(order="F").',
    "rolled by rows": 'Each matrix lies in theta column by column: reshape and ravel with order="F".',
}


def _mistaken(mistake: str, network: Network, x: Array, y: Array, l2: float) -> Array:
    """The gradient that backpropagation gives with one `mistake`, which is a key of HINTS."""
    thetas, m = network.weights, len(x)
    if mistake == "rolled by rows":
        thetas = [theta.ravel(order="F").reshape(theta.shape) for theta in thetas]
    layers = [x]
    for theta in thetas:
        layers.append(sigmoid(with_bias(layers[-1]) @ theta.T))
    a = layers.pop()
    delta = (a - y) * {"sign": -1, "no mean": m, "output slope": a * (1 - a)}.get(mistake, 1) / m
    decay = l2 / m * {"no penalty": 0, "penalty not shared": m, "penalty halved": 0.5}.get(mistake, 1)
    slopes: list[Array] = []
    for theta, a in zip(thetas[::-1], layers[::-1], strict=True):
        slope = delta.T @ np.insert(a, 0, mistake != "no bias", axis=1) + decay * theta
        slope[:, 0] -= decay * theta[:, 0] * (mistake != "bias penalised")
        slopes.insert(0, slope.ravel(order="C" if mistake.endswith("by rows") else "F"))
        a = sigmoid(a) if mistake == "slope of a" else a
        delta = delta @ (theta[:, :-1] if mistake == "wrong column" else theta[:, 1:])
        delta *= 1 if mistake == "no slope" else a * (1 - a)
    return np.concatenate(slopes)


def diagnose(gradient: Gradient, sizes: Sequence[int], rng: np.random.Generator) -> str:
    """Test `gradient` on a small random network, and say which layers are wrong, with a hint if one applies.

    The result is "" if `gradient` agrees with the numeric gradient.
    """
    network = Network.random(sizes, rng, 1.0)
    x = rng.normal(size=(7, sizes[0]))
    y = rng.random((7, sizes[-1]))
    layers = "-".join(map(str, sizes))
    for l2 in (0.0, 3.0):  # first without the penalty, so that its mistakes are told apart from the others
        given = gradient(network, x, y, l2)
        numeric = check_gradient(
            lambda v, l2=l2: Network(network.sizes, v).cost_and_gradient(x, y, l2),  # type: ignore[misc]
            network.vector,
        ).numeric
        wrong = roll(sizes, ~np.isclose(given, numeric, TOLERANCE, TOLERANCE))
        off = [f"Theta{layer}" for layer, weights in enumerate(wrong, 1) if weights.any()]
        if not off:
            continue
        where = "" if any(weights[:, 1:].any() for weights in wrong) else ", in the biases alone"
        when = ", once λ is not 0" if l2 else ""
        hints = [
            hint
            for name, hint in HINTS.items()
            if np.allclose(given, _mistaken(name, network, x, y, l2), TOLERANCE, TOLERANCE)
        ]
        if not np.isfinite(given).all():
            hints = ["Some numbers in the gradient are not finite."]
        elif not given.any():
            hints = ["The gradient is all zeros."]
        elif not hints:
            factor = given @ numeric / (numeric @ numeric)
            if np.allclose(given, factor * numeric, TOLERANCE, TOLERANCE):
                hints = [f"The gradient is {factor:.3g} times the right one."]
            elif len(off) > 1:
                hints = [f"Errors flow backward, so mend {off[-1]} first."]
        return " ".join([f"In a {layers} network the gradient of {' and '.join(off)} is off{where}{when}.", *hints[:1]])
    return ""
