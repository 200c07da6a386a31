"""Samples the pairs of nearby frames that calibration works on. A longer drive gives no more than `PAIRS` pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.geometry import Vehicle
from alvinn.data.recording import Recording
from sim.arrays import Array

PAIRS = 600
APART_S = 1 / 15  # the time between a pair's frames; in less time the ground would move by less than a pixel
SHAPE = (48, 64)
BEFORE_S, AFTER_S = 1.5, 0.3  # the steering is kept for this long around a pair, to measure the car's lag
_LOG_OFFSET = 20.0  # added before the logarithm, which would otherwise magnify the noise in dark pixels

# UP is each pixel's height above the bottom edge, and RIGHT is its distance right of the middle. Both are shares of the
# picture's size.
ROW, COLUMN = np.indices(SHAPE, np.float32).reshape(2, -1)
UP, RIGHT = 1 - (ROW + 0.5) / SHAPE[0], (COLUMN + 0.5) / SHAPE[1] - 0.5


@dataclass(frozen=True, eq=False)
class Pairs:
    log_images: Array  # (2, pairs, 48, 64, 3): the logarithm of each earlier and later picture
    places: Array  # (pairs, 2): the recording and the index of each earlier picture
    ahead: Array  # (pairs,): how many frames follow the earlier picture in its stretch, at `rate_hz`
    steering: Array  # (pairs, times): the steering around each pair, at `rate_hz`
    distance: Array  # (pairs,): the distance driven, relative to the usual one; an unknown speed counts as usual
    rate_hz: float
    step: int  # frames from the earlier picture to the later

    def __len__(self) -> int:
        return len(self.ahead)

    @property
    def joined(self) -> Array:
        """A mask of the true pairs. In the others the stretch ends too soon, so the earlier picture is repeated."""
        return self.ahead >= self.step

    def images(self, later: float) -> list[Image.Image]:
        """Return the recordings' largest pictures, `later` frames after each pair's earlier picture."""
        return [
            each.image(index + int(later * each.header.rate_hz / self.rate_hz + 1e-6)) for each, index in self.places
        ]

    def __getitem__(self, rows: Array) -> "Pairs":
        names = ("places", "ahead", "steering", "distance")
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in names}
        return replace(self, log_images=self.log_images[:, rows], **parts)

    def steered(self, lag_s: float = 0.1, delay_s: float = 0.0) -> Array:
        """Return the mean steering that acted between each pair's pictures, in a car with this lag and delay."""
        now = round(BEFORE_S * self.rate_hz)
        acted = Vehicle(1, 0, lag_s, delay_s).curvatures(self.steering, self.rate_hz)
        return acted[:, now : now + self.step].mean(axis=1)


def sample_pairs(recordings: Sequence[Recording], usual_speed: float | None, step: int) -> Pairs:
    """Choose pairs evenly from all learnable frames. A pair's frames are `step` apart at the first recording's rate."""
    rate_hz = recordings[0].header.rate_hz
    around = np.arange(-round(BEFORE_S * rate_hz), step + round(AFTER_S * rate_hz) + 1)
    stretches = [(recording, run) for recording in recordings for run in recording.stretches()]
    starts = np.cumsum([0, *(run.stop - run.start for _, run in stretches)])
    chosen = np.unique(np.linspace(0, starts[-1] - 1, min(PAIRS, starts[-1])).astype(int))

    log_images = np.empty((2, len(chosen), *SHAPE, 3), np.float32)
    ahead = np.zeros(len(chosen))
    steering = np.zeros((len(chosen), len(around)))
    distance = np.ones(len(chosen))
    places = np.empty((len(chosen), 2), object)
    for pair, (place, which) in enumerate(zip(chosen, np.searchsorted(starts, chosen, "right") - 1, strict=True)):
        recording, run = stretches[which]
        index = run.start + place - starts[which]
        rate_ratio = recording.header.rate_hz / rate_hz
        apart = max(round(step * rate_ratio), 1)
        places[pair, 0] = recording
        places[pair, 1] = index
        ahead[pair] = (run.stop - 1 - index) * step / apart
        later = index + apart if ahead[pair] >= step else index
        for side, frame in enumerate((index, later)):
            log_images[side, pair] = recording.image(frame).resize(SHAPE[::-1], Image.Resampling.BICUBIC)
        nearby = np.rint(index + around * rate_ratio).astype(int).clip(run.start, run.stop - 1)
        steering[pair] = recording.steering[nearby]
        relative_speed = np.nan_to_num(recording.speed[index] / (usual_speed or 1), nan=1)
        distance[pair] = relative_speed * apart / (step * rate_ratio)
    log_images += _LOG_OFFSET
    return Pairs(np.log(log_images, out=log_images), places, ahead, steering, distance, rate_hz, step)
