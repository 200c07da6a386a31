"""The chance that a network can drive the road that it sees.

Pomerleau ("Input Reconstruction Reliability Estimation", 1993) asks how well the network rebuilds its input. That raw
score does not compare between networks. So each clue here is measured against its usual value on the frames that the
model keeps of its lesson. One small network, the same for all pilots, turns those clues into log-odds.
benchmarks/fit_confidence.py fits it to many pilots, on their own roads and on each other's.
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

FIT = 0.68  # below this confidence, about two to one, a network is not fit to drive
MAX_LOG_ODDS = 6.0
WEIGHTS = Path(__file__).with_suffix(".json")
_NEIGHBOURS = 32  # a kept frame is not compared with the nearest 1/32 of the lesson, which are near copies of it
_ENOUGH = 64  # kept frames. Fewer miss many bends and offsets, so the distance to their retinas counts for less
_NEAREST = -0.3  # a picture that is nearer to a kept frame than this, beside the usual, is no better for it

_EDGES = centring(SMALL_SHAPE[1], 2.0).T.copy()
_HUE_FIRST = (np.eye(3) - 0.25).astype(np.float32)  # leaves a quarter of a colour's brightness
_BANDS = np.array([[(a <= row < b) / (b - a) for a, b in ((0, 3), (3, 7), (7, 11), (11, 15))] for row in range(15)])
_BLOCKS = np.kron(_BANDS, np.repeat(np.eye(4) / 4, 4, axis=0)).astype(np.float32)  # from 15×16 to 4×4
_LAYOUT = np.kron(_HUE_FIRST, np.eye(16) - 1 / 16).astype(np.float32)
_TINT = np.kron(np.eye(3) - 1 / 3, np.full((16, 1), 1 / 16)).astype(np.float32)
_BRIGHTNESS = np.full((48, 1), 1 / 48, np.float32)
_MEAN = np.full((SMALL_PIXELS, 1), 1 / SMALL_PIXELS, np.float32)


class Descriptors(NamedTuple):
    """What a picture is compared with the lesson's by. Each has a row for each picture."""

    colour: Array  # of whatever the network takes for the road's shape. Shadows do not follow that shape
    layout: Array  # 4×4 blocks of colour, less their mean
    tint: Array  # that mean, less its brightness
    retina: Array


_SAME = (0.02, 0.003, 1e-3, 0.01)  # for each descriptor, a smaller squared distance counts for nothing


class Measurements(NamedTuple):
    correlation: Array  # Pearson's correlation of the retina and its reconstruction: Pomerleau's score
    # That; then the logarithms of the hill's height, of the road's and the reconstruction's contrast, and of the light.
    scores: Array
    descriptors: Descriptors


def _length(rows: Array) -> Array:
    return np.sqrt(dot(rows, rows) + 1e-4)[:, None]


def measure(log_images: Array, inputs: Array, hills: Array, reconstruction: Array) -> Measurements:
    seen, small = halved(first_channel(inputs)), halved(log_images)
    seen, reconstruction = seen - seen @ _MEAN, reconstruction - reconstruction @ _MEAN
    contrast = _length(reconstruction)
    correlation = dot(seen / _length(seen), reconstruction / contrast)
    shape = (reconstruction.reshape(-1, SMALL_SHAPE[1]) @ _EDGES).reshape(-1, SMALL_PIXELS)
    colour = dot(small, (shape / _length(shape)).reshape(-1, 1, SMALL_PIXELS)) @ _HUE_FIRST
    blocks = (small.reshape(-1, SMALL_PIXELS) @ _BLOCKS).reshape(-1, len(_LAYOUT))
    layout, retina = blocks @ _LAYOUT, halved(inputs.reshape(-1, PIXELS)).reshape(-1, inputs.shape[1] // 4)
    sizes = np.log(np.concatenate([height(hills)[:, None], strength := _length(colour), contrast], axis=1))
    descriptors = Descriptors(colour / strength, layout / _length(layout), blocks @ _TINT, retina / _length(retina))
    return Measurements(
        correlation, np.concatenate([correlation[:, None], sizes, blocks @ _BRIGHTNESS], axis=1), descriptors
    )


class Reference:
    """What is usual for one network, from the features of the frames that it keeps.

    A `small_car` mostly sees the one room, where a van sees all weathers. So the same change means more to it.
    """

    def __init__(self, kept: Measurements, small_car: bool) -> None:
        self._small_car = float(small_car)
        self._kept = [(2 * each.T, dot(each, each)) for each in kept.descriptors]
        order = np.arange(count := len(kept.scores))
        near = np.abs(order[:, None] - order) <= count // _NEIGHBOURS
        self._usual = self._measure(kept, 9.0 * near).mean(axis=0).astype(np.float32)
        self._least = np.array([-9] * kept.scores.shape[1] + [_NEAREST] * len(_SAME), np.float32)
        self._weights = np.array([1] * (len(self._least) - 1) + [min(count / _ENOUGH, 1)], np.float32)

    def _measure(self, found: Measurements, barred: Array | None = None) -> Array:
        """The scores, and the logarithm of each descriptor's squared distance to the nearest kept one."""
        distances = []
        for each, (doubled, squares), same in zip(found.descriptors, self._kept, _SAME, strict=True):
            nearness = each @ doubled - (squares if barred is None else squares + barred)
            distances.append(np.log(dot(each, each) - nearness.max(axis=-1) + same)[:, None])
        return np.concatenate([found.scores, *distances], axis=1)

    def features(self, found: Measurements) -> Array:
        """Each measure less its usual value; the resemblance and the hill's height as they are; and the kind of car."""
        relative = np.maximum(self._measure(found) - self._usual, self._least) * self._weights
        return np.concatenate([relative, found.scores[:, :2], 0 * found.scores[:, :1] + self._small_car], axis=1)


@cache
def _judge() -> Network:
    fitted = json.loads(WEIGHTS.read_text())
    return Network(tuple(fitted["sizes"]), np.array(fitted["weights"], np.float32), "linear")


def log_odds(features: Array) -> Array:
    return _judge().predict(features)[:, 0].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
