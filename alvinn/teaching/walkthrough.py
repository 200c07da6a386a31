"""Follows one frame forward through a network, and its errors back again, with the actual numbers."""

from dataclasses import replace

import numpy as np

from alvinn.driving.pilot import Pilot
from alvinn.model.retina import side_by_side
from alvinn.net import check_gradient
from alvinn.net.costs import COSTS
from alvinn.net.layout import roll
from alvinn.reports.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.reports.html import Html, captioned, pixels, png, row, table, tag
from alvinn.training.descent import importance
from alvinn.training.examples import targets
from sim.arrays import Array

_UNITS_LISTED = 6


def _formula(text: str) -> Html:
    return tag("p", text, class_="formula")


def _largest(values: Array) -> list[int]:
    """The indices of the few values that are largest in size, in order of index."""
    return sorted(np.argsort(-np.abs(values))[:_UNITS_LISTED].tolist())


class Walkthrough:
    """Runs both passes for one frame and its labels. `forward` and `backward` each describe one pass in HTML."""

    def __init__(self, pilot: Pilot, frame: Array, label: float, pace: float) -> None:
        self.pilot, self.frame, self.label = pilot, frame, label
        self.network = network = replace(pilot.network, vector=pilot.network.vector.astype(float))
        self.loss = "mse" if network.output == "linear" or pilot.history.notes.loss == "mse" else "cross-entropy"
        self.x = pilot.retina(frame[None])
        self.y = targets(
            pilot.code, pilot.pace, np.array([label]), np.array([pace]), self.x if pilot.reconstructs else None
        )
        self.cost = COSTS[self.loss].weighted(importance(pilot.heads))
        layers, _ = network.forward(self.x)
        output_error = self.cost.error(layers[-1], self.y, network.activations[-1])
        errors = network.backward(layers, output_error)
        # There is only one example, so the first axis is dropped. z[l] and errors[l] belong to a[l + 1].
        self.a = [layer[0] for layer in layers]
        self.errors = [error[0] for error in errors]
        self.z = [theta[:, 0] + theta[:, 1:] @ a for theta, a in zip(network.weights, self.a, strict=False)]

    def _hill(self) -> Html:
        units = self.pilot.code.units
        head = self.pilot.heads.steering
        figure, (axes,) = new_figure(size=(7, 2.2))
        axes.bar(np.arange(units), self.a[-1][head], color=BLUE, label="output a")
        axes.plot(self.y[0, head], "o-", color=ORANGE, markersize=3, label="target y")
        axes.set(xlabel="steering unit, from full left to full right")
        axes.legend(frameon=False)
        return png(as_png(figure), "the steering outputs beside their targets")

    def forward(self) -> list[Html]:
        code = self.pilot.code
        first = self.network.weights[0]
        unit = int(np.abs(self.errors[0]).argmax())
        products = side_by_side(first[unit, 1:] * self.a[0])
        pictures = {
            "frame": self.frame,
            "retina x": side_by_side(self.a[0]),
            f"unit {unit}'s weights θ": side_by_side(first[unit, 1:]) / (np.abs(first[unit, 1:]).max() + 1e-12),
            "their products θx": products / (np.abs(products).max() + 1e-12),
        }
        parts = [
            tag("h2", "One frame, forward"),
            tag(
                "p",
                "A hidden unit multiplies each pixel by a weight, adds up the products and its bias, and passes the "
                "sum through the sigmoid.",
            ),
            row(captioned(name, pixels(picture, name, 4 * picture.shape[1])) for name, picture in pictures.items()),
            _formula(
                f"z = bias + Σθx = {first[unit, 0]:+.4f} {products.sum():+.4f} = {self.z[0][unit]:+.4f},"
                f" and a = 1 / (1 + exp(−z)) = {self.a[1][unit]:.4f}"
            ),
        ]
        for layer, (z, a, error) in enumerate(zip(self.z[:-1], self.a[1:], self.errors, strict=False), 1):
            parts.append(tag("p", f"These units of hidden layer {layer} will have the largest errors:"))
            parts.append(table(("unit", "sum z", "activation a"), ((j, z[j], a[j]) for j in _largest(error))))
        steering = float(code.decode(self.a[-1][self.pilot.heads.steering]))
        parts.append(
            tag(
                "p",
                f"The outputs do the same with the last hidden layer. They give a steering of {steering:+.3f}, and "
                f"the label is {self.label:+.3f}.",
            )
        )
        return [*parts, self._hill()] if code.units > 1 else parts

    def _objective(self, vector: Array) -> tuple[float, Array]:
        return replace(self.network, vector=vector).cost_and_gradient(self.x, self.y, 0, self.cost)

    def backward(self) -> list[Html]:
        network, a, errors = self.network, self.a, self.errors
        if self.loss == "cross-entropy":
            rule = "a − y"
        elif network.output == "sigmoid":
            rule = "2 (a − y) a (1 − a)"
        else:
            rule = "2 (a − y)"
        steering = _largest(errors[-1][self.pilot.heads.steering])
        parts = [
            tag("h2", "The same frame, backward"),
            tag(
                "p",
                f"This frame's cost J ({self.loss}, without λ) is {self._objective(network.vector)[0]:.4f}. An "
                "output's error δ is how fast J grows with its sum z. These steering units have the largest errors:",
            ),
            _formula(f"δ = {rule}"),
            table(
                ("output", "sum z", "activation a", "target y", "error δ"),
                ((k, self.z[-1][k], a[-1][k], float(self.y[0, k]), errors[-1][k]) for k in steering),
            ),
        ]
        for layer in range(len(errors) - 1, 0, -1):
            passed_back = errors[layer] @ network.weights[layer][:, 1:]
            slope = a[layer] * (1 - a[layer])
            parts += [
                tag(
                    "p",
                    f"Each unit of hidden layer {layer} adds up the errors δ′ of the units that it feeds, each times "
                    "the weight between them. The unit's own error is that sum times its slope.",
                ),
                _formula("δ = (Σ θ δ′) × a (1 − a)"),
                table(
                    ("unit", "Σ θ δ′", "slope a (1 − a)", "error δ"),
                    ((j, passed_back[j], slope[j], errors[layer - 1][j]) for j in _largest(errors[layer - 1])),
                ),
            ]
        rows = []
        for layer, places in enumerate(roll(network.sizes, np.arange(len(network.vector)))):
            j, i = int(np.abs(errors[layer]).argmax()), int(np.abs(a[layer]).argmax())
            numeric = check_gradient(self._objective, network.vector, places[j, i + 1 : i + 2]).numeric[0]
            rows.append(
                (
                    f"Θ({layer + 1})[{j}, {i + 1}]",
                    a[layer][i],
                    errors[layer][j],
                    a[layer][i] * errors[layer][j],
                    numeric,
                )
            )
        return [
            *parts,
            tag(
                "p",
                "A weight's gradient is the activation that goes in times the error that comes out. Nudging the "
                "weight and measuring J gives the same number. Training moves every weight a little against its "
                "gradient.",
            ),
            table(("weight", "a in", "δ out", "∂J/∂θ = a δ", "by nudging"), rows),
        ]
