"""Finds out a mirrored camera, or a servo that is wired backwards. With either, the picture turns against the steering.

No single picture shows that: in a mirror, a symmetrical road looks right.
"""

import math
from functools import lru_cache

import numpy as np

from alvinn.data.geometry import Geometry, Ground
from alvinn.model.filters import SMALL_SHAPE, centring, halved
from sim.arrays import Array
from sim.camera import PIXELS

MEMORY_S = 3.0
OPPOSED = 0.45  # the least correlation of the picture's turning with the opposite of the steering
# Evidence is in seconds at full steering. A long, right drive earns only so much credit, since a servo can be changed.
PROOF, CREDIT = 0.04, 0.2
# A skid, or a person's swerve on a recording, can look the same for a moment. So the car is first handed back for
# PAUSE_S, and for good only if it happens again within PROBATION_S.
PAUSE_S, PROBATION_S = 2.0, 12.0
_TURNS = np.linspace(-1, 1, 9)  # that are tried, as shares of full steering
_DARK = 30  # added before the logarithm, against noise
_SMALLEST = 0.1  # of the nearest ground's size; anything further off is left out
_ROW, _COLUMN = 2 * np.indices(SMALL_SHAPE, float).reshape(2, -1) + 0.5  # of each halved pixel
_EDGES = np.kron(np.eye(SMALL_SHAPE[0]), centring(SMALL_SHAPE[1], 2.0))


@lru_cache(maxsize=8)
def _expectation(ground: Ground, step_m: float, full_turn: float) -> tuple[Array, Array]:
    """Matrices from a halved picture: to its edges, and to the next picture's after each of _TURNS."""
    used = (ground.size_at(_ROW) > _SMALLEST) & (_COLUMN.min() < _COLUMN) & (_COLUMN.max() > _COLUMN)
    points = ground.to_ground(_ROW, _COLUMN)[used] * np.exp(1j * full_turn * _TURNS)[:, None] + step_m
    down, across = (
        (1 - np.abs(own[:, None] - seen.clip(own.min(), own.max())) / 2).clip(0)
        for own, seen in zip((_ROW, _COLUMN), ground.to_pixel(points.ravel()), strict=True)
    )
    return _EDGES[:, used].astype(np.float32), (_EDGES @ (down * across)).astype(np.float32)


class WiringCheck:
    """For one drive."""

    def __init__(self, cars: int, rate_hz: float) -> None:
        self._rate_hz, self._last = rate_hz, np.zeros(0)
        self._acted, self._evidence = np.zeros((2, cars))  # the steering that each car now follows, as a share of full
        self._since_s, self._proven = np.full(cars, np.inf), np.zeros(cars, bool)

    def backwards(self, roi_frames: Array, steering: Array, driving: Array, geometry: Geometry, reach: float) -> Array:
        """From each car's picture, the steering that it is about to be sent, and whether a network is `driving` it."""
        picture = np.log(halved(roi_frames[..., 1].reshape(-1, PIXELS).astype(np.float32)) + _DARK)
        if self._last.size:
            self._weigh(self._turned(picture, geometry, reach), driving)
        share = -math.expm1(-1 / (self._rate_hz * geometry.late_s + 1e-3))
        self._acted += share * ((steering - geometry.vehicle.centre) / reach - self._acted)
        self._last = picture
        return self._proven | (self._since_s < PAUSE_S)

    def _turned(self, picture: Array, geometry: Geometry, reach: float) -> Array:
        """The steering that best explains how the ground has moved since the last picture."""
        step_m = geometry.speed / self._rate_hz
        edges, expected = _expectation(geometry.roi_ground, step_m, geometry.vehicle.lock * reach * step_m)
        misses = (self._last @ expected).reshape(len(picture), len(_TURNS), -1) - (picture @ edges)[:, None]
        return _TURNS[np.abs(misses).sum(axis=2).argmin(axis=1)]

    def _weigh(self, turned: Array, driving: Array) -> None:
        self._since_s += 1 / self._rate_hz
        opposed = -self._acted * turned - OPPOSED * (self._acted**2 + turned**2) / 2
        change = opposed * (driving & (self._since_s > PAUSE_S)) - self._evidence / MEMORY_S
        self._evidence = np.maximum(self._evidence + change / self._rate_hz, -CREDIT)
        if (found := self._evidence > PROOF).any():
            self._proven |= found & (self._since_s < PROBATION_S)
            self._since_s[found] = self._evidence[found] = 0
