"""The chance that a network can drive the road that it sees.

Pomerleau ("Input Reconstruction Reliability Estimation", 1993) asks how well the network reconstructs its input. That
raw score cannot be compared between networks. So each feature here is measured against its usual value on the *kept
frames*, which are the frames of its lesson that a model stores. One small network, shared by all pilots, turns the
features into log-odds. benchmarks/fit_confidence.py fits that network to many pilots, on their own roads and on each
other's.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alvinn.model.filters import SMALL_PIXELS, SMALL_SHAPE, centring, halved
from alvinn.model.hills import height
from alvinn.model.retina import first_channel
from alvinn.net import Network
from sim.arrays import Array, dot
from sim.camera import PIXELS

MIN_CONFIDENCE = 0.68  # below this confidence, which is odds of about two to one, a network is not fit to drive
MAX_LOG_ODDS = 6.0
WEIGHTS = Path(__file__).with_suffix(".json")
# A kept frame is not compared with those within 1/32 of the lesson on either side, because they are near copies of it.
_NEIGHBOUR_DIVISOR = 32
# Fewer kept frames than this miss many bends and offsets, so the distance to their retinas is given less weight.
_BEYOND_ANY = 9.0  # larger than any squared distance or change of a score
_ENOUGH_FRAMES = 64
# The lower limit of a log distance, relative to its usual value. Being still closer to a kept frame earns no credit.
_MIN_LOG_DISTANCE = -0.3

_EDGES = centring(SMALL_SHAPE[1], 2.0).T.copy()
_HUE_FIRST = (np.eye(3) - 0.25).astype(np.float32)  # keeps a colour's hue, and a quarter of its brightness
_BANDS = np.array([[(a <= row < b) / (b - a) for a, b in ((0, 3), (3, 7), (7, 11), (11, 15))] for row in range(15)])
_BLOCKS = np.kron(_BANDS, np.repeat(np.eye(4) / 4, 4, axis=0)).astype(np.float32)  # averages 15×16 to 4×4
_LAYOUT = np.kron(_HUE_FIRST, np.eye(16) - 1 / 16).astype(np.float32)
_TINT = np.kron(np.eye(3) - 1 / 3, np.full((16, 1), 1 / 16)).astype(np.float32)
_BRIGHTNESS = np.full((48, 1), 1 / 48, np.float32)
_MEAN = np.full((SMALL_PIXELS, 1), 1 / SMALL_PIXELS, np.float32)


class Descriptors(NamedTuple):
    """The vectors by which a picture is compared with the kept frames. Each array has a row for each picture."""

    colour: Array  # the colour of the road's shape as the network reconstructs it; shadows do not follow that shape
    layout: Array  # 4×4 blocks of colour, minus their mean
    tint: Array  # that mean colour, minus its brightness
    retina: Array


# One for each descriptor. It is added to the squared distance before the logarithm, so smaller distances hardly count.
_DISTANCE_FLOORS = (0.02, 0.003, 1e-3, 0.01)


class Measurements(NamedTuple):
    correlation: Array  # Pearson's correlation of the retina and its reconstruction: Pomerleau's score
    # Five columns: the correlation; the logarithms of the hill's height, the road's contrast and the reconstruction's
    # contrast; and the mean of the log image, which is its brightness.
    scores: Array
    descriptors: Descriptors


def _length(rows: Array) -> Array:
    return np.sqrt(dot(rows, rows) + 1e-4)[:, None]


def measure(log_images: Array, inputs: Array, hills: Array, reconstruction: Array) -> Measurements:
    """Measure a batch of pictures, given the network's inputs for them and the outputs that it computed."""
    seen = halved(first_channel(inputs))
    small = halved(log_images)
    seen = seen - seen @ _MEAN
    reconstruction = reconstruction - reconstruction @ _MEAN
    contrast = _length(reconstruction)
    correlation = dot(seen / _length(seen), reconstruction / contrast)

    shape = (reconstruction.reshape(-1, SMALL_SHAPE[1]) @ _EDGES).reshape(-1, SMALL_PIXELS)
    colour = dot(small, (shape / _length(shape)).reshape(-1, 1, SMALL_PIXELS)) @ _HUE_FIRST
    road_contrast = _length(colour)
    blocks = (small.reshape(-1, SMALL_PIXELS) @ _BLOCKS).reshape(-1, len(_LAYOUT))
    layout = blocks @ _LAYOUT
    retina = halved(inputs.reshape(-1, PIXELS)).reshape(-1, inputs.shape[1] // 4)

    log_sizes = np.log(np.concatenate([height(hills)[:, None], road_contrast, contrast], axis=1))
    scores = np.concatenate([correlation[:, None], log_sizes, blocks @ _BRIGHTNESS], axis=1)
    descriptors = Descriptors(
        colour / road_contrast, layout / _length(layout), blocks @ _TINT, retina / _length(retina)
    )
    return Measurements(correlation, scores, descriptors)


class Reference:
    """The usual measurements of one network, taken on its kept frames.

    A small car mostly sees one room, while a van sees all weathers. The same change therefore means more for a small
    car, so `small_car` is one of the features.
    """

    def __init__(self, kept: Measurements, small_car: bool) -> None:
        self._small_car = float(small_car)
        self._kept = [(2 * each.T, dot(each, each)) for each in kept.descriptors]
        count = len(kept.scores)
        order = np.arange(count)
        near = np.abs(order[:, None] - order) <= count // _NEIGHBOUR_DIVISOR
        self._usual = self._measure(kept, _BEYOND_ANY * near).mean(axis=0).astype(np.float32)
        self._lower_limits = np.array(
            [-_BEYOND_ANY] * kept.scores.shape[1] + [_MIN_LOG_DISTANCE] * len(_DISTANCE_FLOORS), np.float32
        )
        self._weights = np.array([1] * (len(self._lower_limits) - 1) + [min(count / _ENOUGH_FRAMES, 1)], np.float32)

    def _measure(self, found: Measurements, penalty: Array | None = None) -> Array:
        """Return the scores, and the logarithm of each descriptor's squared distance to the nearest kept frame's.

        `penalty` is added to the squared distances, to rule out some pairs of frames.
        """
        distances = []
        for each, (doubled, squares), floor in zip(found.descriptors, self._kept, _DISTANCE_FLOORS, strict=True):
            # |a − b|² = |a|² − (2 a·b − |b|²), so the nearest b has the largest term in brackets.
            nearness = each @ doubled - (squares if penalty is None else squares + penalty)
            distances.append(np.log(dot(each, each) - nearness.max(axis=-1) + floor)[:, None])
        return np.concatenate([found.scores, *distances], axis=1)

    def features(self, found: Measurements) -> Array:
        """Return the shared network's inputs, with a row for each picture.

        They are each measurement minus its usual value, then the raw correlation and log height of the hill, and last
        1 for a small car or 0 for any other.
        """
        relative = np.maximum(self._measure(found) - self._usual, self._lower_limits) * self._weights
        small_car = 0 * found.scores[:, :1] + self._small_car  # a constant column, in a form that ONNX can trace
        return np.concatenate([relative, found.scores[:, :2], small_car], axis=1)


@cache
def _shared_network() -> Network:
    fitted = json.loads(WEIGHTS.read_text())
    return Network(tuple(fitted["sizes"]), np.array(fitted["weights"], np.float32), "linear")


def log_odds(features: Array) -> Array:
    return _shared_network().predict(features)[:, 0].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
