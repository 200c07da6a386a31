"""The road, unrolled: the ground across each place that the car passed, and how far the car was from its usual line.

A teacher wanders. Laid side by side, the cross-sections show that as a road that weaves. Sliding each to match the mean
of all straightens it, and the slide is the wander. docs/method.md has the method and its limits.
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

CELL_M, SLIDES = 0.1, 24  # the car may be so many cells off its line, to either side
ACROSS = (np.arange(ROAD_CELLS) - ROAD_CELLS // 2) * CELL_M
SEEN_IN_ROWS = np.array([27.0, 23.0, 19.0, 15.0, 11.0])  # each place is read from the frames that had it in these rows
SURROUND_M = 0.7  # brightness that changes more slowly across the road is the light's
# A slide's score has a standard deviation of 1. From that is taken:
STIFF = 0.08  # this for a change of one cell in a metre, as its square,
NEAR = 0.5  # and this for the largest slide, as its square
ROUNDS = 4
_CHANGES = np.subtract.outer(*[np.arange(2 * SLIDES + 1, dtype=np.float32)] * 2) ** 2
_BLUR = np.exp(-0.5 * np.minimum(np.abs(np.subtract.outer(ACROSS, ACROSS)) / SURROUND_M, 6) ** 2).astype(np.float32)
_DARK = 30.0  # added before the logarithm, against noise


def cross_sections(
    geometry: Geometry, roi_frames: Array, path: Array, heading: Array, distance: Array, rows: slice
) -> Array:
    """(frames, ACROSS, 3) for some `rows` of one stretch. NaN where no frame saw the ground.

    A value is the logarithm of a colour, less its surround. Each is the median of several frames, which drops what the
    floor mirrors, since that moves with the car.
    """
    ground, now = geometry.roi_ground, np.arange(len(roi_frames))[rows]
    then = np.searchsorted(distance, distance[now] - ground.to_ground(SEEN_IN_ROWS).real[:, None], "right") - 1
    centre, turn = (path[now] - path[then]) * np.exp(-1j * heading[then]), heading[now] - heading[then]
    points = centre[..., None] + 1j * np.exp(1j * turn)[..., None] * ACROSS
    row, column = ground.to_pixel(points.astype(np.complex64))
    seen = (then >= 0)[..., None] & (np.abs(column - (COLUMNS - 1) / 2) < COLUMNS / 2) & (row < ROWS - 0.5)
    read, which = np.unique(then.clip(0, len(roi_frames) - 1), return_inverse=True)
    planes = np.log(np.moveaxis(roi_frames[read], 3, 0) + np.float32(_DARK), order="C")
    log_images = np.array([look_up(plane, which.reshape(*then.shape, 1), row, column) for plane in planes], np.float32)
    surround = (log_images * seen) @ _BLUR / (seen.astype(np.float32) @ _BLUR + 1e-6)
    ranked, count = np.sort(np.where(seen, log_images - surround, np.nan), axis=1), seen.sum(axis=0)
    low, high = (np.take_along_axis(ranked, middle[None, None] // 2, 1)[:, 0] for middle in (count - 1, count))
    return np.asarray((low + high) / 2).transpose(1, 2, 0)


def slid(sections: Array, cells: Array) -> Array:
    """Each section, as it would be read from so many cells further left."""
    padded = np.pad(sections, ((0, 0), (2 * SLIDES, 2 * SLIDES), (0, 0)))
    windows = sliding_window_view(padded, len(ACROSS), axis=1)
    return windows[np.arange(len(sections)), 2 * SLIDES - cells].transpose(0, 2, 1)


def whitened(sections: Array, covariance: Array) -> Array:
    """So that a faint hue counts beside the brightness; and softly limited, so that no glare counts for much."""
    power, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(power + 0.03 * power.max() + 1e-9) / 2 @ axes.T
    return np.tanh(np.nan_to_num(sections) @ whitening.astype(np.float32))


def slide_scores(features: Array, template: Array) -> Array:
    """(sections, slides): how well each matches the template."""
    slides = np.arange(SLIDES, -SLIDES - 1, -1)
    shifted = slid(np.broadcast_to(template.astype(np.float32), (len(slides), *template.shape)), slides)
    return features.reshape(len(features), -1) @ shifted.reshape(len(slides), -1).T


def matches(features: Array, seen: Array, template: Array) -> Array:
    """The correlation of each straightened section with the template."""
    lengths = np.square(features).sum(axis=(1, 2)) * (seen * template**2).sum(axis=(1, 2))
    return (features * template).sum(axis=(1, 2)) / np.sqrt(lengths + 1e-9)


def better_ways(best: Array, stiffness: float) -> Array:
    """(to, from): the best score so far at each slide, less the cost of changing to another."""
    return best - stiffness * _CHANGES


def _best_path(scores: Array, stiffness: Array) -> Array:
    """Viterbi's: the slides with the best scores in all."""
    states, came, best = np.arange(scores.shape[1]), np.empty(scores.shape, np.int8), scores[0] * 0
    for index, (score, stiff) in enumerate(zip(scores, stiffness.tolist(), strict=True)):
        came[index] = chosen = (ways := better_ways(best, stiff)).argmax(axis=1)
        best = ways[states, chosen] + score
    path = [int(best.argmax())]
    for index in range(len(came) - 1, 0, -1):
        path.append(came.item(index, path[-1]))
    return np.array(path[::-1]) - SLIDES


class Piece(NamedTuple):
    """Of unbroken driving."""

    sections: Array
    steps_m: Array  # driven to each


class Alignment(NamedTuple):
    """For each section of a piece."""

    cells: Array  # by which the car was right of its mean line
    match: Array

    @property
    def offset(self) -> Array:
        return gaussian_filter1d(self.cells * CELL_M, 1.5, mode="nearest")


class Template(NamedTuple):
    """The mean of the straightened sections."""

    usual: Array  # (ACROSS, 3)
    whitened: Array  # the same, of the whitened ones
    covariance: Array  # of the colours

    def align(self, piece: Piece) -> Alignment:
        features, seen = whitened(piece.sections, self.covariance), np.isfinite(piece.sections[..., :1])
        scores, near = slide_scores(features, self.whitened), NEAR * np.linspace(-1, 1, 2 * SLIDES + 1, dtype="f4") ** 2
        cells = _best_path(scores / (scores.std() + np.float32(1e-9)) - near, STIFF / np.maximum(piece.steps_m, 0.02))
        return Alignment(cells, matches(slid(features, cells), slid(seen, cells), self.whitened))


def fit_template(pieces: Sequence[Piece]) -> Template:
    """By aligning and averaging in turn."""
    sections = np.concatenate([piece.sections for piece in pieces])
    seen, colours = np.isfinite(sections[..., :1]), np.nan_to_num(sections).reshape(-1, 3)
    covariance = colours.T @ colours / (seen.sum() + 1)
    both = np.concatenate([np.nan_to_num(sections), whitened(sections, covariance)], axis=2)

    def averaged(cells: Array) -> Template:
        """Faded where few of them saw anything."""
        mean = (slid(both, cells).sum(axis=0) / (slid(seen, cells).sum(axis=0) + 0.1 * len(seen))).astype(np.float32)
        return Template(mean[:, :3], mean[:, 3:], covariance)

    template = averaged(np.zeros(len(sections), int))
    for _ in range(ROUNDS):
        cells = np.concatenate([template.align(piece).cells for piece in pieces])
        template = averaged(cells - round(float(cells.mean())))
    return template
