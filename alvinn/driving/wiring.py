"""Detects a mirrored camera, or a servo that is wired backwards. With either, the picture turns against the steering.

No single picture shows either fault, because a symmetrical road looks the same in a mirror.
"""

import math
from functools import lru_cache

import numpy as np

from alvinn.data.geometry import Geometry, Ground
from alvinn.model.filters import SMALL_SHAPE, centring, halved
from sim.arrays import Array
from sim.camera import PIXELS

MEMORY_S = 3.0  # evidence fades over about this long
MIN_OPPOSITION = (
    0.45  # evidence grows when the picture's turning correlates with the opposite steering by more than this
)
EVIDENCE_THRESHOLD = 0.04  # the evidence that counts as a fault, in seconds at full steering
MAX_CREDIT = 0.2  # correct driving takes the evidence only this far below 0, because a servo can be changed at any time
# A skid, or a person's swerve on a recording, can look the same for a moment. So the car is first handed back for
# PAUSE_S, and for good only if it happens again within PROBATION_S.
PAUSE_S, PROBATION_S = 2.0, 12.0
_TURNS = np.linspace(-1, 1, 9)  # the turns that are tried, as shares of full steering
_DARK = 30  # added before the logarithm, so that noise in dark areas is not magnified
_SMALLEST = 0.1  # distant ground that looks smaller than this share of the nearest ground is left out
_ROW, _COLUMN = 2 * np.indices(SMALL_SHAPE, float).reshape(2, -1) + 0.5  # where each halved pixel lies in the frame
_EDGES = np.kron(np.eye(SMALL_SHAPE[0]), centring(SMALL_SHAPE[1], 2.0))


@lru_cache(maxsize=8)
def _prediction_matrices(ground: Ground, step_m: float, full_turn: float) -> tuple[Array, Array]:
    """Return two matrices that multiply a halved picture.

    The first gives the picture's edges. The second predicts the next picture's edges, after each of the _TURNS.
    """
    used = (ground.size_at(_ROW) > _SMALLEST) & (_COLUMN.min() < _COLUMN) & (_COLUMN.max() > _COLUMN)
    points = ground.to_ground(_ROW, _COLUMN)[used] * np.exp(1j * full_turn * _TURNS)[:, None] + step_m
    down, across = (
        (1 - np.abs(own[:, None] - seen.clip(own.min(), own.max())) / 2).clip(0)
        for own, seen in zip((_ROW, _COLUMN), ground.to_pixel(points.ravel()), strict=True)
    )
    return _EDGES[:, used].astype(np.float32), (_EDGES @ (down * across)).astype(np.float32)


class WiringCheck:
    """Gathers evidence, over one drive, that each car's picture turns against its steering."""

    def __init__(self, cars: int, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._last = np.zeros(0)  # the previous pictures
        self._acted = np.zeros(cars)  # the steering that each car now follows, as a share of full steering
        self._evidence = np.zeros(cars)
        self._since_s = np.full(cars, np.inf)  # the time since the fault was last found
        self._proven = np.zeros(cars, bool)  # whether it was found twice within PROBATION_S

    def backwards(self, roi_frames: Array, steering: Array, driving: Array, geometry: Geometry, reach: float) -> Array:
        """Return whether each car must be handed back because it seems to be wired backwards.

        `steering` is about to be sent to the cars, `driving` says which cars a network drives, and `reach` is the
        steering that counts as full.
        """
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
        edges, expected = _prediction_matrices(geometry.roi_ground, step_m, geometry.vehicle.lock * reach * step_m)
        misses = (self._last @ expected).reshape(len(picture), len(_TURNS), -1) - (picture @ edges)[:, None]
        return _TURNS[np.abs(misses).sum(axis=2).argmin(axis=1)]

    def _weigh(self, turned: Array, driving: Array) -> None:
        """Update the evidence by comparing how the picture `turned` with the steering that the car followed."""
        self._since_s += 1 / self._rate_hz
        opposed = -self._acted * turned - MIN_OPPOSITION * (self._acted**2 + turned**2) / 2
        change = opposed * (driving & (self._since_s > PAUSE_S)) - self._evidence / MEMORY_S
        self._evidence = np.maximum(self._evidence + change / self._rate_hz, -MAX_CREDIT)
        if (found := self._evidence > EVIDENCE_THRESHOLD).any():
            self._proven |= found & (self._since_s < PROBATION_S)
            self._since_s[found] = self._evidence[found] = 0
