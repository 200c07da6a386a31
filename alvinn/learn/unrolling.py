"""The road, unrolled: the ground across each place that the car passed, and how far the car was from its usual line.

A teacher wanders. Laid side by side, the cross-sections show that as a road that weaves. Sliding each to match the mean
of all straightens it, and the slide is the wander. docs/learning.md has the method and its limits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, map_coordinates

from alvinn.data.geometry import Geometry
from alvinn.pilot.history import ROAD_CELLS
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS

CELL_M, SLIDES = 0.1, 24  # the car may be so many cells off its line, to either side
ACROSS = (np.arange(ROAD_CELLS) - ROAD_CELLS // 2) * CELL_M
SEEN_IN_ROWS = np.array([27.0, 23.0, 19.0, 15.0, 11.0])  # each place is read from the frames that had it in these rows
SURROUND_M = 0.7  # brightness that changes more slowly across the road is the light's
# A slide's score has a standard deviation of 1. From that is taken:
STIFF = 0.08  # this for a change of one cell in a metre, as its square,
NEAR = 0.5  # and this for the largest slide, as its square
ROUNDS = 5
_CHANGES = np.subtract.outer(*[np.arange(2 * SLIDES + 1, dtype=np.float32)] * 2) ** 2
_BLUR = np.exp(-0.5 * np.minimum(np.abs(np.subtract.outer(ACROSS, ACROSS)) / SURROUND_M, 6) ** 2).astype(np.float32)
_DARK = 30.0  # added before the logarithm, against noise
_CHUNK = 512  # frames at a time, so that memory stays flat


def cross_sections(
    geometry: Geometry, sights: Array, path: Array, heading: Array, distance: Array, first: int = 0
) -> Array:
    """(frames, ACROSS, 3) for one stretch, from its `first` frame on. NaN where no frame saw the ground.

    A value is the logarithm of a colour, less its surround. Each is the median of several frames, which drops what the
    floor mirrors, since that moves with the car.
    """
    ground, sections = geometry.sight, []
    leads = ground.to_ground(SEEN_IN_ROWS).real[:, None]
    for now in np.array_split(np.arange(first, len(sights)), (len(sights) - first) // _CHUNK + 1):
        then = np.searchsorted(distance, distance[now] - leads, "right") - 1
        centre, turn = (path[now] - path[then]) * np.exp(-1j * heading[then]), heading[now] - heading[then]
        points = centre[..., None] + 1j * np.exp(1j * turn)[..., None] * ACROSS
        row, column = ground.to_pixel(points.astype(np.complex64))
        seen = (then >= 0)[..., None] & (np.abs(column - (COLUMNS - 1) / 2) < COLUMNS / 2) & (row < ROWS - 0.5)
        start, seen = max(int(then.min()), 0), seen.astype(np.float32)
        stacked = np.log(sights[start : now[-1] + 1] + np.float32(_DARK)).reshape(-1, COLUMNS, 3)
        at = np.array([(then.clip(0) - start)[..., None] * ROWS + row.clip(0, ROWS - 1), column])
        light = np.array([map_coordinates(stacked[..., c], at, order=1, mode="nearest") for c in range(3)])
        surround = (light * seen) @ _BLUR / (seen @ _BLUR + 1e-6)
        ranked, count = np.sort(np.where(seen, light - surround, np.nan), axis=1), seen.sum(axis=0).astype(int)
        low, high = (np.take_along_axis(ranked, middle[None, None] // 2, 1)[:, 0] for middle in (count - 1, count))
        sections.append(((low + high) / 2).transpose(1, 2, 0))
    return np.concatenate(sections)


def slid(sections: Array, cells: Array) -> Array:
    """Each section, as it would be read from so many cells further left."""
    padded = np.pad(sections, ((0, 0), (2 * SLIDES, 2 * SLIDES), (0, 0)))
    windows = sliding_window_view(padded, len(ACROSS), axis=1)
    return np.asarray(windows[np.arange(len(sections)), 2 * SLIDES - cells].transpose(0, 2, 1))


def whitened(sections: Array, covariance: Array) -> Array:
    """So that a faint hue counts beside the brightness; and softly limited, so that no glare counts for much."""
    power, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(power + 0.03 * power.max() + 1e-9) / 2 @ axes.T
    return np.asarray(np.tanh(np.nan_to_num(sections) @ whitening.astype(np.float32)))


def slide_scores(features: Array, template: Array) -> Array:
    """(sections, slides): how well each matches the template."""
    slides = np.arange(SLIDES, -SLIDES - 1, -1)
    shifted = slid(np.broadcast_to(template.astype(np.float32), (len(slides), *template.shape)), slides)
    return np.asarray(features.reshape(len(features), -1) @ shifted.reshape(len(slides), -1).T)


def matches(features: Array, seen: Array, template: Array) -> Array:
    """The correlation of each straightened section with the template."""
    lengths = np.square(features).sum(axis=(1, 2)) * (seen * template**2).sum(axis=(1, 2))
    return np.asarray((features * template).sum(axis=(1, 2)) / np.sqrt(lengths + 1e-9))


def better_ways(best: Array, stiffness: float) -> Array:
    """(to, from): the best score so far at each slide, less the cost of changing to another."""
    return np.asarray(best - stiffness * _CHANGES)


def _best_path(scores: Array, stiffness: Array) -> Array:
    """Viterbi's: the slides with the best scores in all."""
    states, came, best = np.arange(scores.shape[1]), np.empty(scores.shape, np.int8), scores[0] * 0
    for index, (score, stiff) in enumerate(zip(scores, stiffness.tolist(), strict=True)):
        came[index] = chosen = (ways := better_ways(best, stiff)).argmax(axis=1)
        best = ways[states, chosen] + score
    path = [int(best.argmax())]
    for index in range(len(came) - 1, 0, -1):
        path.append(came.item(index, path[-1]))
    return np.asarray(np.array(path[::-1]) - SLIDES)


class Unrolled(NamedTuple):
    # Each of these has a row for each frame of the stretches, end to end:
    sections: Array
    offset: Array  # of the car, in metres right of its mean line
    match: Array
    # The mean of the straightened sections, (ACROSS, 3):
    usual: Array
    template: Array  # in whitened colours


def align(stretches: Sequence[Array], steps_m: Array) -> Unrolled:
    """`stretches` are cross-sections, and `steps_m` how far the car drove to each."""
    sections, ends = np.concatenate(stretches), np.cumsum(list(map(len, stretches)))[:-1]
    seen, colours = np.isfinite(sections[..., :1]), np.nan_to_num(sections[::7]).reshape(-1, 3)
    features = whitened(sections, colours.T @ colours / (seen[::7].sum() + 1))
    stiffness = STIFF / np.maximum(steps_m, 0.02)
    stiffness[ends] = 0
    cells, near = np.zeros(len(sections), int), NEAR * np.linspace(-1, 1, 2 * SLIDES + 1, dtype=np.float32) ** 2

    def mean(values: Array) -> Array:
        """Faded where few of them saw anything."""
        return np.asarray(np.nansum(slid(values, cells), axis=0) / (slid(seen, cells).sum(axis=0) + 0.1 * len(seen)))

    for _ in range(ROUNDS):
        scores = slide_scores(features, mean(features))
        cells = _best_path(scores / (scores.std() + np.float32(1e-9)) - near, stiffness)
        cells -= round(float(cells.mean()))
    offset = np.concatenate([gaussian_filter1d(part, 1.5, mode="nearest") for part in np.split(cells * CELL_M, ends)])
    match = matches(slid(features, cells), slid(seen, cells), template := mean(features).astype(np.float32))
    return Unrolled(sections, offset, match, mean(sections), template)
