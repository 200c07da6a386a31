"""The live learner's store of labelled frames, which is bounded and balanced between bends and straights."""

import numpy as np

from alvinn.training.labels.steering import LABEL
from sim.arrays import Array
from sim.camera import FRAME_SHAPE

CAPACITY = 1200  # frames: 80 s of driving
BINS = 15  # equal ranges of steering; an odd number, so that straight ahead has one of its own


class Buffer:
    """Holds labelled frames. When the buffer is full, a new frame replaces one from the commonest range of steering.

    Pomerleau's buffer (1991) replaces the pattern with the closest steering. That also keeps bends through a long
    straight, but never makes room for more of a kind that was rare at the start. His buffer holds views. This one holds
    frames, so that every batch gets fresh views.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._size = 0
        self._frames = np.zeros((CAPACITY, *FRAME_SHAPE), np.uint8)
        self._labels = np.zeros(CAPACITY, LABEL)
        self._bins, self._times = np.zeros((2, CAPACITY), int)

    def __len__(self) -> int:
        return self._size

    @property
    def frames(self) -> Array:
        return self._frames[: self._size]

    @property
    def labels(self) -> Array:
        return self._labels[: self._size]

    def add(self, frame: Array, label: Array, sharpness: Array, time: int) -> None:
        """Store a frame. `sharpness` is its steering from −1 to 1, and `time` is a frame number for `forget_since`."""
        if self._size < CAPACITY:
            slot, self._size = self._size, self._size + 1
        else:
            commonest = np.bincount(self._bins, minlength=BINS).argmax()
            slot = self._rng.choice(np.flatnonzero(self._bins == commonest))
        self._frames[slot], self._labels[slot] = frame, label
        self._bins[slot], self._times[slot] = min(int((sharpness + 1) / 2 * BINS), BINS - 1), time

    def take(self, other: "Buffer") -> None:
        """Copy another buffer's frames. They count as too old for `forget_since` to drop."""
        self._frames[:], self._labels[:], self._bins[:] = other._frames, other._labels, other._bins
        self._size = other._size
        self._times[:] = -(2**31)

    def forget_since(self, time: int) -> int:
        """Drop the frames that were added at `time` or later, and return how many were dropped."""
        kept = np.flatnonzero(self._times[: self._size] < time)
        dropped, self._size = self._size - len(kept), len(kept)
        if dropped:
            for column in (self._frames, self._labels, self._bins, self._times):
                column[: len(kept)] = column[kept]
        return dropped

    def draw(self, count: int) -> tuple[Array, Array]:
        rows = self._rng.integers(self._size, size=count)
        return self._frames[rows], self._labels[rows]
