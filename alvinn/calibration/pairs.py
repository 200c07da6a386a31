"""The sample that calibration works on: a fixed number of pairs of neighbouring frames, however long the drive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.geometry import Vehicle
from alvinn.data.recording import Recording
from sim.arrays import Array

PAIRS = 600
APART_S = 1 / 15  # at a higher rate frames are skipped, or the ground would move by less than a pixel
SHAPE = (48, 64)
BEFORE_S, AFTER_S = 1.5, 0.3  # of steering kept around a pair, for the car's lag
_DARK = 20.0  # added before the logarithm, against noise

# Where each pixel is: its height above the bottom edge, and how far right of the middle, as shares of the picture.
ROW, COLUMN = np.indices(SHAPE, np.float32).reshape(2, -1)
UP, RIGHT = 1 - (ROW + 0.5) / SHAPE[0], (COLUMN + 0.5) / SHAPE[1] - 0.5


@dataclass(frozen=True, eq=False)
class Pairs:
    log_images: Array  # (2, pairs, 48, 64, 3): the logarithm of each earlier and later picture
    places: Array  # (pairs, 2): the recording and the index of each earlier picture
    ahead: Array  # (pairs,): how many frames of its stretch follow it, at `rate_hz`
    steering: Array  # (pairs, times): around each pair, at `rate_hz`
    pace: Array  # (pairs,): distance driven, as a share of the usual; 1 where there is no speed
    rate_hz: float
    step: int  # frames from the earlier picture to the later

    def __len__(self) -> int:
        return len(self.ahead)

    @property
    def joined(self) -> Array:
        """False where the two are one picture, because its neighbour is not of the same stretch."""
        return self.ahead >= self.step

    def images(self, later: float) -> list[Image.Image]:
        """In full, so many frames after the earlier ones."""
        return [
            each.image(index + int(later * each.header.rate_hz / self.rate_hz + 1e-6)) for each, index in self.places
        ]

    def __getitem__(self, rows: Array) -> "Pairs":
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in ("places", "ahead", "steering", "pace")}
        return replace(self, log_images=self.log_images[:, rows], **parts)

    def steered(self, lag_s: float = 0.1, delay_s: float = 0.0) -> Array:
        """The steering that a car this late acted on, between the two pictures."""
        now = round(BEFORE_S * self.rate_hz)
        acted = Vehicle(1, 0, lag_s, delay_s).curvatures(self.steering, self.rate_hz)
        return acted[:, now : now + self.step].mean(axis=1)


def sample_pairs(recordings: Sequence[Recording], usual_speed: float | None, step: int) -> Pairs:
    rate_hz = recordings[0].header.rate_hz
    around = np.arange(-round(BEFORE_S * rate_hz), step + round(AFTER_S * rate_hz) + 1)
    stretches = [(recording, run) for recording in recordings for run in recording.stretches()]
    starts = np.cumsum([0, *(run.stop - run.start for _, run in stretches)])
    chosen = np.unique(np.linspace(0, starts[-1] - 1, min(PAIRS, starts[-1])).astype(int))

    log_images = np.empty((2, len(chosen), *SHAPE, 3), np.float32)
    ahead, steering, pace = np.zeros(len(chosen)), np.zeros((len(chosen), len(around))), np.ones(len(chosen))
    places = np.empty((len(chosen), 2), object)
    for pair, (place, which) in enumerate(zip(chosen, np.searchsorted(starts, chosen, "right") - 1, strict=True)):
        recording, run = stretches[which]
        index, faster = run.start + place - starts[which], recording.header.rate_hz / rate_hz
        apart = max(round(step * faster), 1)
        places[pair, 0], places[pair, 1], ahead[pair] = recording, index, (run.stop - 1 - index) * step / apart
        for side, frame in enumerate((index, index + apart * (ahead[pair] >= step))):
            log_images[side, pair] = recording.image(frame).resize(SHAPE[::-1], Image.Resampling.BICUBIC)
        steering[pair] = recording.steering[np.rint(index + around * faster).astype(int).clip(run.start, run.stop - 1)]
        pace[pair] = np.nan_to_num(recording.speed[index] / (usual_speed or 1), nan=1) * apart / (step * faster)
    log_images += _DARK
    return Pairs(np.log(log_images, out=log_images), places, ahead, steering, pace, rate_hz, step)
