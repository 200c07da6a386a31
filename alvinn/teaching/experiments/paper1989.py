"""Pomerleau, "ALVINN: An Autonomous Land Vehicle in a Neural Network", NIPS 1, 1989."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from alvinn.net import Momentum, Network
from alvinn.reports.figures import BLUE, new_figure
from alvinn.teaching.experiments.common import Finding, Scale, over_seeds, steering_toward_road
from sim.arrays import Array
from sim.scene import Scene, Stream
from sim.world import World

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "1989: learning from synthetic snapshots"
SETUP = """
As published: 1,200 images, the blue band, 29 hidden units, 45 outputs, the nine-unit hill, a label that reaches the
road centre 7 m ahead, and 40 epochs. Different: the images are our `path` road in clear weather, from up to 0.6 m and
4° off its centre; there is no range finder or feedback unit; the 45 units span our full lock, so two units are 11 cm at
7 m, and the paper's span is not known to us; updates come in batches of 10, with momentum.
"""
IMAGES = 1200
HIDDEN, OUTPUTS = 29, 45
EPOCHS = 40
PUBLISHED = 0.9  # the share of new images that the paper's network got within two units
HILL = (1, 0.89, 0.61, 0.32, 0.10, 0)  # an output's target, by its distance from the correct unit
CONTRAST, INITIAL_RANGE = 0.3, 0.03  # with more of either, 960 inputs saturate the hidden units
_CARS = 12


def _snapshots(seed: int, stream: Stream, rng: np.random.Generator) -> tuple[Array, Array]:
    """Make retinas from the blue channel, seen from random poses. Also returns the correct output unit for each."""
    world = World(Scene("path", seed, stream, range(_CARS)))
    frames, steering = [], []
    for _ in range(IMAGES // _CARS):
        world.step(np.zeros(_CARS))  # for fresh sensor noise
        world.put_back(np.ones(_CARS, bool), rng.uniform(0, world.roadmap.length))
        world.throw(rng.uniform(-0.6, 0.6, _CARS), np.radians(rng.uniform(-4, 4, _CARS)))
        frames.append(world.frames)
        steering.append(steering_toward_road(world, 7))
    blue = np.concatenate(frames)[..., 2].reshape(IMAGES, -1).astype(np.float32)
    blue = CONTRAST * (blue - blue.mean(axis=1, keepdims=True)) / blue.std(axis=1, keepdims=True)
    return blue, np.rint((np.concatenate(steering) + 1) / 2 * (OUTPUTS - 1)).astype(int)


def run(seed: int, scale: Scale) -> tuple[list[float], Array]:
    """Return the share of new images within two units after each epoch, and the final errors in output units."""
    rng = np.random.default_rng(seed)
    x, units = _snapshots(seed, Stream.TEACHING, rng)
    new_x, new_units = _snapshots(seed, Stream.TESTING, rng)
    y = np.take(HILL, np.abs(np.arange(OUTPUTS) - units[:, None]), mode="clip")
    network = Network.random([x.shape[1], HIDDEN, OUTPUTS], rng, INITIAL_RANGE, dtype=np.float32)
    optimiser = Momentum(network.vector)
    shares = []
    for _ in range(EPOCHS):
        for rows in rng.permutation(IMAGES).reshape(-1, 10):
            optimiser.step(network.cost_and_gradient(x[rows], y[rows], loss="mse")[1], 0.05)
        errors = network.predict(new_x).argmax(axis=1) - new_units
        shares.append(float(np.mean(np.abs(errors) <= 2)))
    return shares, errors


def report(runs: Sequence[tuple[list[float], Array]]) -> tuple["Figure", list[Finding]]:
    shares, errors = map(np.array, zip(*runs, strict=True))
    figure, (curve, spread) = new_figure(1, 2)
    curve.plot(np.arange(1, shares.shape[1] + 1), shares.T, color=BLUE, linewidth=1)
    curve.axhline(PUBLISHED, color="black", linestyle="--", label="published")
    curve.set(xlabel="epoch", ylabel="new images within 2 units", ylim=(0, 1), title="A line for each seed")
    curve.legend(frameon=False, loc="lower right")
    spread.hist(errors.ravel().clip(-8, 8), np.arange(-8.5, 9), density=True, rwidth=0.85)
    spread.set(
        xticks=range(-8, 9, 2),
        xlabel="error in output units (end bars include larger errors)",
        ylabel="share",
        title="After the last epoch",
    )
    return figure, [
        Finding(
            "1989: new images within 2 units", f"about {PUBLISHED:.0%}", over_seeds(shares[:, -1], ".0%", PUBLISHED)
        )
    ]
