"""The one trainer: examples from frames, and a step on a batch. It serves offline and live learning."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alvinn.learn.clutter import add_clutter
from alvinn.learn.decoys import decoys, draw_decoys
from alvinn.learn.lesson import Place
from alvinn.learn.own_gradient import checked_gradient
from alvinn.learn.pacing import as_numbers
from alvinn.learn.settings import Settings
from alvinn.learn.views import aims_from, views_for, warped
from alvinn.net import Adam, Momentum, Network
from alvinn.net.network import roll
from alvinn.pilot.checks import SHIFT_M, Checks, SecondLook, Witness
from alvinn.pilot.code import Heads, PaceCode, SteeringCode, softened
from alvinn.pilot.confidence import Evidence, calibrate, clues, look_of
from alvinn.pilot.history import History
from alvinn.pilot.pilot import MAX_WEIGHT, Pilot
from alvinn.pilot.retina import PIXELS, Retina, as_planes, shrink
from sim.arrays import Array
from sim.errors import InputError

BATCH = 64
DECOYS_PER_VIEW = 0.25
RECONSTRUCTION_IMPORTANCE = 0.3  # of each of its 240 outputs, beside 1 for each steering unit
CORNERED, CORNER_GROUP = 0.9, 4  # the share of straight frames that are given a corner, and how many share one
PACE_IMPORTANCE = 2.0
LEARNING_RATES = {"adam": 0.002, "momentum": 0.05}
LATER_LAYERS = 6.0  # times Adam's rate: with few inputs each, their weights have much further to grow
DIVERGED = 20.0  # times the first cost
MIRRORED = 0.15  # of the examples that the checks are fitted to
WRONG = 0.3  # of full steering
_HILL_BIAS = -2.0  # most steering units are off most of the time, so they start that way


class Batch(NamedTuple):
    x: Array  # (n, 960) retinas
    y: Array  # (n, outputs) targets
    steering: Array  # (n,); NaN for a decoy
    planes: Array  # (n, 3, 960): the pictures that the retinas were made from


def start_network(settings: Settings, heads: Heads, rng: np.random.Generator) -> Network:
    output = "linear" if settings.outputs == 1 else "sigmoid"
    sizes = (PIXELS, *settings.hidden_layers, heads.size)
    network = Network.random(sizes, rng, settings.initial_range, output, dtype=np.float32)
    if output == "sigmoid" and settings.initial_range:
        network.weights[-1][: heads.hills, 0] += _HILL_BIAS
    return network


def targets(code: SteeringCode, pace: PaceCode | None, steering: Array, paces: Array, retinas: Array | None) -> Array:
    """The steering hills, any hills of pace, then for a reconstruction head the shrunken retinas, moved into 0..1."""
    hills = [code.encode(steering), *([pace.encode(paces)] if pace else [])]
    return np.hstack(hills if retinas is None else [*hills, 0.5 + 0.5 * shrink(retinas)])


def importance(heads: Heads) -> Array:
    """Each output's share of the cost."""
    shares = np.ones(heads.size, np.float32)
    shares[heads.pace], shares[heads.picture] = PACE_IMPORTANCE, RECONSTRUCTION_IMPORTANCE
    if shares[heads.pace].size:  # the hidden units have more to do, so the picture gets less of them
        shares[heads.picture] /= 2
    return shares


def _keep_symmetry(network: Network, gradient: Array) -> None:
    """From zero weights a layer's units all have one gradient. Rounding does not quite, and Adam would magnify that."""
    for into, out_of in pairwise(roll(network.sizes, gradient)):
        into[:], out_of[:, 1:] = into[0], out_of[:, 1:2]


class Trainer:
    def __init__(
        self, place: Place, retina: Retina, settings: Settings, rng: np.random.Generator, network: Network | None = None
    ) -> None:
        self.place, self.retina, self.settings, self.rng = place, retina, settings, rng
        self._ground = place.geometry.sight
        self.code = SteeringCode(settings.outputs, "peak", place.labeller.span)
        self.pace = place.labeller.pacing.code if place.labeller.pacing and settings.paced else None
        self.has_head = settings.reconstruction and settings.outputs > 1
        self.heads = Heads.of(self.code, self.pace, self.has_head)
        self.network, self.importance = network or start_network(settings, self.heads, rng), importance(self.heads)
        self._rate = settings.learning_rate or LEARNING_RATES.get(settings.optimiser, 0.0)
        self.checks = Checks()  # for its pilot, yet to be fitted; another trainer trains any witness
        self._tied = not (network or settings.initial_range)
        self.gives_up = True  # when the cost diverges
        self._own = checked_gradient(settings)
        self.restart_optimiser()
        self._l2 = 0.0
        self._first_cost: float | None = None

    def restart_optimiser(self) -> None:
        vector, first = self.network.vector, self.network.weights[0].size
        self._optimisers: list[tuple[Adam | Momentum, slice, float]]
        if self.settings.optimiser == "adam":
            parts = ((slice(first), 1.0), (slice(first, None), LATER_LAYERS))
            self._optimisers = [(Adam(vector[part]), part, factor) for part, factor in parts]
        else:
            self._optimisers = [(Momentum(vector), slice(None), 1.0)]

    def views(self, frames: Array, labels: Array) -> tuple[Array, Array]:
        """A random view of each frame, as planes, and its label."""
        labeller = self.place.labeller
        views = views_for(self._ground, labeller.bend, labeller.near_share, labeller.chooses_speed)
        if (cornered := labeller.flat_out(labels)).any():
            cornered &= self.rng.random(len(frames)) < CORNERED
        planes, chosen = warped(frames, views.warps, self.rng)
        viewed = labeller.in_view(labels, *views.moves[chosen].T)
        if cornered.any():
            planes[cornered], chosen = warped(frames[cornered], labeller.corners.warps, self.rng, CORNER_GROUP)
            viewed[cornered] = labeller.in_corner(labels[cornered], chosen)
        return planes, viewed

    def _clutter(self, planes: Array, mild: bool = False) -> None:
        """Clutter teaches it not to trust the far road, but that is all that tells a speed."""
        looks_far = self.place.labeller.chooses_speed
        add_clutter(planes, self._ground, self.rng, mild or looks_far, other_roads=not looks_far)

    def examples(self, frames: Array, labels: Array, mild: bool = False, calibrating: bool = False) -> Batch:
        """A fresh view of each frame, then some decoys. The reconstruction's target has no clutter."""
        settings, retina, n = self.settings, self.retina, len(frames)
        planes, labels = self.views(frames, labels) if settings.views else (as_planes(frames), labels)
        steering = self.place.labeller.steering(labels["aim"])
        extra = (n if calibrating else round(n * DECOYS_PER_VIEW) * settings.clutter) * self.has_head
        if extra:
            planes = np.concatenate([planes, draw_decoys(decoys(self._ground), frames, extra, self.rng)])
        x = retina.see(planes[:n] if settings.clutter else planes)
        y = np.zeros((n + extra, self.network.sizes[-1]), np.float32)
        y[:n] = targets(self.code, self.pace, steering, labels["pace"], x[:n] if self.has_head else None)
        y[n:, self.heads.picture] = 0.5  # a decoy's target is no hill and a flat picture
        if settings.clutter:
            self._clutter(planes, mild)
            x = retina.see(planes)
        return Batch(x, y, np.concatenate([steering, np.full(extra, np.nan)]), planes)

    def objective(self, network: Network, x: Array, y: Array, frames: int) -> tuple[float, Array]:
        """The cost and its gradient. λ is shared out so that a batch stands for all `frames`."""
        self._l2 = self.settings.penalty(frames)
        l2 = self._l2 * len(x) / frames
        with np.errstate(over="ignore", invalid="ignore"):
            cost, gradient = network.cost_and_gradient(x, y, l2, self.settings.cost, self.importance)
        return cost, self._own.weighted(network, x, y, l2, self.importance) if self._own else gradient

    def step(self, x: Array, y: Array, frames: int, pace: float = 1.0) -> float:
        """One step downhill at `pace` times the learning rate. Returns the cost before it."""
        cost, gradient = self.objective(self.network, x, y, frames)
        self._first_cost = self._first_cost or max(cost, 1.0)
        if not cost < (DIVERGED * self._first_cost if self.gives_up else np.inf):
            raise self._diverged(f"the cost went from {self._first_cost:.3g} to {cost:.3g}")
        if self._tied:
            _keep_symmetry(self.network, gradient)
        for optimiser, part, factor in self._optimisers:
            optimiser.step(gradient[part], self._rate * factor * pace)
        return cost

    def _diverged(self, sign: str) -> InputError:
        return InputError(f"training diverged ({sign}) and nothing was saved; lower the learning rate or λ")

    def steer(self, network: Network, x: Array) -> Array:
        return self.code.decode(network.predict(x)[:, self.heads.steering])

    def evidence(self, network: Network, frames: Array, labels: Array) -> Evidence:
        """What calibration needs, from fresh views and as many decoys."""
        batch, light = self.examples(frames, labels, mild=True, calibrating=True), self.retina.light
        outputs = network.predict(batch.x)
        hills, rebuilt = outputs[:, self.heads.steering], outputs[:, self.heads.picture]
        planes = self.views(frames, labels)[0]
        uncluttered = look_of(shrink(light(planes)))
        # Right is what it answers without the clutter: a label has the teacher's wobble in it, which nothing foretells.
        look = SecondLook(self.checks, Witness(self.retina, network), self.code, self.pace, self.place.geometry)
        planes[len(planes) // 4 :] = as_planes(frames[len(planes) // 4 :])  # a car is mostly where its teacher was
        wanted = look(planes).steering
        # In a mirror the right answer is known too. Most roads are then strange, but deceptively alike.
        mirrored = slice(len(planes) - round(len(planes) * MIRRORED), None)
        self._clutter(planes[: mirrored.start])
        planes[mirrored], wanted[mirrored] = as_planes(frames[mirrored, :, ::-1]), 2 * look.centre - wanted[mirrored]
        answers, _, signs = look(planes)
        right = np.abs(answers - wanted) < WRONG * self.place.labeller.reach
        found = clues(light(batch.planes), batch.x, hills, rebuilt)
        return Evidence(found, np.isfinite(batch.steering), uncluttered, signs, right)

    def swing(self) -> float:
        """How much the steering that it teaches differs in a view from beside the car."""
        geometry = self.place.geometry
        from_left = aims_from(
            self._ground, np.array(complex(geometry.aim_m(geometry.speed))), *np.array([-SHIFT_M, 0, 0])
        )
        return float(softened(self.place.labeller.sharpness(from_left)))

    def pilot(self, network: Network, evidence: Sequence[Evidence], history: History) -> Pilot:
        """A pilot with its own copy of the weights."""
        if not np.abs(network.vector).max() < MAX_WEIGHT:
            raise self._diverged("the weights blew up")
        calibration = calibrate(evidence) if evidence else None
        network = replace(network, vector=network.vector.copy())
        settings = self.settings
        habits = as_numbers(pacing) if (pacing := self.place.labeller.pacing) else None
        notes = replace(history.notes, l2=self._l2, loss=settings.cost, optimiser=settings.optimiser, habits=habits)
        history = replace(history, notes=notes)
        place, header = self.place, self.place.header
        taught = (place.name, place.road, header.source, header.camera, history, place.imports, place.gaze)
        checks = self.checks
        if evidence:
            signs, right = (np.concatenate(each) for each in zip(*((e.signs, e.right) for e in evidence), strict=True))
            checks = checks.fitted(signs, right)
        return Pilot(network, self.retina, self.code, calibration, *taught, place.geometry, checks, self.pace)
