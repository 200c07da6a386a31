"""Draws one example's forward pass through a network, and the backward pass of its error."""

import math

import numpy as np

from alvinn.cockpit.canvas import FAINT, LINE, NETWORK, PANEL, PERSON, TEXT, Box, Canvas
from alvinn.cockpit.playground import STUCK, Playground
from alvinn.model.filters import SMALL_SHAPE
from alvinn.model.retina import first_channel
from alvinn.net.layout import roll
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.toml_file import Colour

BOX: Box = (270, 10, 1000, 452)
UNITS: Box = (452, 78, 520, 322)
_HILL_LEFT, _HILL_WIDTH = 1000, 254
_BAR, _GAP = 3, 3  # in pixels of the retina


def _arrow(canvas: Canvas, start: float, end: float, y: float, colour: Colour, words: str) -> None:
    head = math.copysign(10, end - start)
    canvas.line([(start, y), (end - head, y)], colour, 2)
    canvas.polygon([(end, y), (end - head, y - 5), (end - head, y + 5)], colour)
    canvas.text(words, (start + end) / 2, y - 13, 13, colour, anchor="center")


def _tiles(weights: Array, activations: Array, errors: Array) -> Array:
    """One image with a tile for each hidden unit: its weights, a bar for its activation and a bar for its error."""
    count = len(weights)
    tall, wide = ROWS + 2 * (_BAR + 1) + _GAP, COLUMNS + _GAP
    across = min(math.ceil(math.sqrt(count * UNITS[2] / UNITS[3] * tall / wide)), count)
    down = -(-count // across)
    tiles = np.empty((down * across, tall, wide, 3), np.uint8)
    tiles[:] = np.full((tall, wide, 3), PANEL, np.uint8)
    grey = (weights * (127 / (2.5 * weights.std() + 1e-12)) + 127).clip(0, 255).astype(np.uint8)
    for channel in range(3):
        tiles[:count, :ROWS, :COLUMNS, channel] = grey.reshape(-1, ROWS, COLUMNS)
    place = (np.arange(COLUMNS) + 0.5) / COLUMNS
    ends = 0.5 + errors[:, None] / 2
    bars = (place < activations[:, None], (np.minimum(ends, 0.5) < place) & (place < np.maximum(ends, 0.5)))
    for row, bar, colour in zip((ROWS + 1, ROWS + _BAR + 2), bars, (NETWORK, PERSON), strict=True):
        tiles[:count, row : row + _BAR, :COLUMNS] = np.array([LINE, colour], np.uint8)[bar.astype(int)][:, None]
    return tiles.reshape(down, across, tall, wide, 3).swapaxes(1, 2).reshape(down * tall, across * wide, 3)


def _outputs(canvas: Canvas, playground: Playground, outputs: Array) -> None:
    """Draw the steering outputs with their targets and errors, and the reconstruction beside its target."""
    heads = playground.trainer.examples.heads
    wanted = playground.example.y[0]
    left, width = _HILL_LEFT, _HILL_WIDTH
    hill, target = outputs[heads.steering], wanted[heads.steering]
    step = width / len(hill)
    canvas.text("Steering outputs a", left, 68, 12, NETWORK)
    canvas.text("and target y", left + 122, 68, 12)
    canvas.bars(hill, (left, 84, width, 90), NETWORK)
    canvas.line(np.column_stack([left + (np.arange(len(hill)) + 0.5) * step, 174 - 90 * target]), TEXT, 2)
    canvas.text("left", left, 185, 12, FAINT)
    canvas.text("right", left + width, 185, 12, FAINT, anchor="midright")
    canvas.text("Their errors δ = a − y", left, 210, 12, PERSON)
    canvas.line([(left, 262), (left + width, 262)], LINE)
    for index, error in enumerate((38 * (hill - target)).tolist()):
        canvas.box((left + index * step + 1, 262 - max(error, 0), step - 2, abs(error)), PERSON)
    for x, name, values in ((left, "reconstruction", outputs), (left + 130, "its target", wanted)):
        canvas.picture((values[heads.picture].reshape(SMALL_SHAPE) * 2 - 1) * 1.4, (x + 20, 312, 80, 75))
        canvas.text(name, x + 60, 397, 12, FAINT, anchor="center")


def draw_network(canvas: Canvas, playground: Playground, changes: bool) -> None:
    """Draw the network on the current example. With `changes`, the tiles show what the latest update added."""
    network, example = playground.trainer.network, playground.example
    with np.errstate(all="ignore"):
        layers, _ = network.forward(example.x)
        errors = network.backward(layers, (layers[-1] - example.y) * playground.trainer.descent.importance)[0][0]
    canvas.box(BOX, PANEL, 8)
    _arrow(canvas, 290, 700, 44, NETWORK, "Forward:  a² = g(Θ¹ x)")
    _arrow(canvas, 724, 1254, 44, NETWORK, "a³ = g(Θ² a²)")
    _arrow(canvas, 1254, 724, 446, PERSON, "Back:  δ² = (Θ²ᵀ δ³) × a² (1 − a²)")
    _arrow(canvas, 700, 290, 446, PERSON, "Each weight moves against δ × its input")

    frame = example.picture.T.reshape(ROWS, COLUMNS, 3).clip(0, 255).astype(np.uint8)
    for top, name, picture in (
        (78, "One example", frame),
        (248, "Its retina x", first_channel(example.x).reshape(ROWS, COLUMNS)),
    ):
        canvas.text(name, 286, top - 10, 12, FAINT)
        canvas.picture(picture, (286, top, 144, 135))

    shown = network.vector - playground.before if changes else network.vector
    weights = first_channel(roll(network.sizes, shown)[0][:, 1:])
    largest = float(np.abs(errors).max())
    hidden = layers[1][0]
    tiles = _tiles(weights, hidden, errors / (largest + 1e-30))
    scale = min(UNITS[2] / tiles.shape[1], UNITS[3] / tiles.shape[0], 5)
    canvas.picture(tiles, (UNITS[0], UNITS[1], tiles.shape[1] * scale, tiles.shape[0] * scale))
    title = f"Hidden units: {'the latest update' if changes else 'weights Θ¹'},"
    x = UNITS[0] + canvas.text(title, UNITS[0], 68, 12) + 6
    x += canvas.text("activation,", x, 68, 12, NETWORK) + 6
    canvas.text(f"error δ (up to ±{largest:.2g})", x, 68, 12, PERSON)
    stuck = np.count_nonzero(np.minimum(hidden, 1 - hidden) < STUCK)
    alike = len(weights) > 1 and bool(np.ptp(network.weights[0], axis=0).max() < 1e-4)
    caption = (
        "The hidden units are all the same."
        if alike
        else f"{stuck} of {len(hidden)} are near 0 or 1 for this example, so they pass little error back."
    )
    canvas.text(caption, UNITS[0], 409, 12, FAINT)
    _outputs(canvas, playground, layers[-1][0])
