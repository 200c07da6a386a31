"""Unrolls the road into cross-sections, and measures how far the car was from its usual line at each.

A cross-section is the ground across one place that the car passed. A teacher wanders, so the cross-sections, laid side
by side, show a road that weaves. Sliding each one to match the mean of all straightens the road, and the slide measures
the wander. docs/method.md has the method and its limits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from alvinn.calibration.tracking import look_up
from alvinn.data.geometry import Geometry
from alvinn.model.history import ROAD_CELLS
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS

CELL_M = 0.1  # the width of one cell of a cross-section
SLIDES = 24  # the car may be this many cells off its line, to either side
ACROSS = (np.arange(ROAD_CELLS) - ROAD_CELLS // 2) * CELL_M  # each cell's position, in metres to the right
SEEN_IN_ROWS = np.array([27.0, 23.0, 19.0, 15.0, 11.0])  # each place is read from the frames that had it in these rows
SURROUND_M = 0.7  # brightness that changes more slowly than this across the road is put down to the lighting
# The slides' scores are scaled to a standard deviation of 1. Two quadratic penalties are then subtracted.
STIFFNESS = 0.08  # the penalty for changing the slide by one cell in a metre of driving
SLIDE_PENALTY = 0.5  # the penalty for the largest slide
ROUNDS = 4  # of aligning and averaging, to fit a template
_CHANGES = np.subtract.outer(*[np.arange(2 * SLIDES + 1, dtype=np.float32)] * 2) ** 2
_BLUR = np.exp(-0.5 * np.minimum(np.abs(np.subtract.outer(ACROSS, ACROSS)) / SURROUND_M, 6) ** 2).astype(np.float32)
_DARK = 30.0  # added before the logarithm, so that noise in the dark is not magnified


def cross_sections(
    geometry: Geometry, roi_frames: Array, path: Array, heading: Array, distance: Array, rows: slice
) -> Array:
    """Return the cross-sections at some `rows` of one stretch, as (frames, ACROSS, 3).

    A value is the logarithm of a colour minus its local mean, or NaN where no frame saw the ground. Each value is the
    median over several frames. The median removes reflections in the floor, because they move with the car.
    """
    ground = geometry.roi_ground
    now = np.arange(len(roi_frames))[rows]
    then = np.searchsorted(distance, distance[now] - ground.to_ground(SEEN_IN_ROWS).real[:, None], "right") - 1
    centre = (path[now] - path[then]) * np.exp(-1j * heading[then])
    turn = heading[now] - heading[then]
    points = centre[..., None] + 1j * np.exp(1j * turn)[..., None] * ACROSS
    row, column = ground.to_pixel(points.astype(np.complex64))
    seen = (then >= 0)[..., None] & (np.abs(column - (COLUMNS - 1) / 2) < COLUMNS / 2) & (row < ROWS - 0.5)
    read, which = np.unique(then.clip(0, len(roi_frames) - 1), return_inverse=True)
    planes = np.log(np.moveaxis(roi_frames[read], 3, 0) + np.float32(_DARK), order="C")
    log_images = np.array([look_up(plane, which.reshape(*then.shape, 1), row, column) for plane in planes], np.float32)
    surround = (log_images * seen) @ _BLUR / (seen.astype(np.float32) @ _BLUR + 1e-6)
    ranked = np.sort(np.where(seen, log_images - surround, np.nan), axis=1)
    count = seen.sum(axis=0)
    low, high = (np.take_along_axis(ranked, middle[None, None] // 2, 1)[:, 0] for middle in (count - 1, count))
    return np.asarray((low + high) / 2).transpose(1, 2, 0)


def slid(sections: Array, cells: Array) -> Array:
    """Slide each section to the right by its number of `cells`, as if it were read from that much further left."""
    padded = np.pad(sections, ((0, 0), (2 * SLIDES, 2 * SLIDES), (0, 0)))
    windows = sliding_window_view(padded, len(ACROSS), axis=1)
    return windows[np.arange(len(sections)), 2 * SLIDES - cells].transpose(0, 2, 1)


def whitened(sections: Array, covariance: Array) -> Array:
    """Decorrelate and rescale the colours, so that a faint hue counts alongside the brightness.

    The result is softly limited, so that glare does not count for much.
    """
    power, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(power + 0.03 * power.max() + 1e-9) / 2 @ axes.T
    return np.tanh(np.nan_to_num(sections) @ whitening.astype(np.float32))


def slide_scores(features: Array, template: Array) -> Array:
    """Return how well each section matches the template at each slide, as (sections, slides)."""
    slides = np.arange(SLIDES, -SLIDES - 1, -1)
    shifted = slid(np.broadcast_to(template.astype(np.float32), (len(slides), *template.shape)), slides)
    return features.reshape(len(features), -1) @ shifted.reshape(len(slides), -1).T


def matches(features: Array, seen: Array, template: Array) -> Array:
    """Return the correlation of each straightened section with the template."""
    lengths = np.square(features).sum(axis=(1, 2)) * (seen * template**2).sum(axis=(1, 2))
    return (features * template).sum(axis=(1, 2)) / np.sqrt(lengths + 1e-9)


def transition_scores(best: Array, stiffness: float) -> Array:
    """Return a (to, from) matrix: the best score so far at each slide, minus the cost of changing to another."""
    return best - stiffness * _CHANGES


def _best_path(scores: Array, stiffness: Array) -> Array:
    """Return the sequence of slides with the best total score, by Viterbi's algorithm."""
    states = np.arange(scores.shape[1])
    came_from = np.empty(scores.shape, np.int8)
    best = scores[0] * 0
    for index, (score, stiff) in enumerate(zip(scores, stiffness.tolist(), strict=True)):
        came_from[index] = chosen = (ways := transition_scores(best, stiff)).argmax(axis=1)
        best = ways[states, chosen] + score
    path = [int(best.argmax())]
    for index in range(len(came_from) - 1, 0, -1):
        path.append(came_from.item(index, path[-1]))
    return np.array(path[::-1]) - SLIDES


class Piece(NamedTuple):
    """The cross-sections of one piece of unbroken driving."""

    sections: Array
    steps_m: Array  # the distance driven from each section to the next


class Alignment(NamedTuple):
    """How each section of a piece lines up with the template."""

    cells: Array  # how many cells the car was right of its mean line
    match: Array  # the section's correlation with the template

    @property
    def offset(self) -> Array:
        """`cells` in metres, smoothed."""
        return gaussian_filter1d(self.cells * CELL_M, 1.5, mode="nearest")


class Template(NamedTuple):
    """The mean of the straightened sections."""

    usual: Array  # (ACROSS, 3)
    whitened: Array  # the mean of the whitened sections
    covariance: Array  # of the colours

    def align(self, piece: Piece) -> Alignment:
        features = whitened(piece.sections, self.covariance)
        seen = np.isfinite(piece.sections[..., :1])
        scores = slide_scores(features, self.whitened)
        penalty = SLIDE_PENALTY * np.linspace(-1, 1, 2 * SLIDES + 1, dtype="f4") ** 2
        stiffness = STIFFNESS / np.maximum(piece.steps_m, 0.02)
        cells = _best_path(scores / (scores.std() + np.float32(1e-9)) - penalty, stiffness)
        return Alignment(cells, matches(slid(features, cells), slid(seen, cells), self.whitened))


def fit_template(pieces: Sequence[Piece]) -> Template:
    """Fit the template by turns: align the sections with it, then average the aligned sections."""
    sections = np.concatenate([piece.sections for piece in pieces])
    seen = np.isfinite(sections[..., :1])
    colours = np.nan_to_num(sections).reshape(-1, 3)
    covariance = colours.T @ colours / (seen.sum() + 1)
    both = np.concatenate([np.nan_to_num(sections), whitened(sections, covariance)], axis=2)

    def averaged(cells: Array) -> Template:
        """Average the slid sections. The mean fades toward 0 in cells that few sections saw."""
        mean = (slid(both, cells).sum(axis=0) / (slid(seen, cells).sum(axis=0) + 0.1 * len(seen))).astype(np.float32)
        return Template(mean[:, :3], mean[:, 3:], covariance)

    template = averaged(np.zeros(len(sections), int))
    for _ in range(ROUNDS):
        cells = np.concatenate([template.align(piece).cells for piece in pieces])
        template = averaged(cells - round(float(cells.mean())))
    return template
