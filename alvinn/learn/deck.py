"""Deals a lesson's frames at random, a chunk at a time, for offline training."""

import numpy as np

from alvinn.learn.balance import balanced_odds, steering_bins
from alvinn.learn.examples import Batch, Examples
from alvinn.learn.lesson import Lesson
from alvinn.learn.rehearsal import Rehearsal
from sim.arrays import Array

CHUNK = 224  # frames made into views at a time; an hour's views at once would take gigabytes
BALANCE = 0.15


class Deck:
    """Half of each chunk is from the earlier lessons of any model that this one goes on from."""

    def __init__(self, lesson: Lesson, examples: Examples) -> None:
        self.lesson, self._examples, self.labels = lesson, examples, lesson.labels
        self.rows = np.flatnonzero(~lesson.held_out)
        self._rehearsal = Rehearsal(lesson.start, examples) if lesson.start else None
        self._odds = np.cumsum(
            balanced_odds(steering_bins(examples.labeller.sharpness(self.labels["aim"][self.rows])), BALANCE)
        )

    def draw(self, count: int = CHUNK) -> tuple[Array, Array]:
        """Frames and labels of this lesson."""
        rows = self.rows[np.searchsorted(self._odds, self._examples.rng.random(count) * self._odds[-1])]
        return self.lesson.frames[rows], self.labels[rows]

    def chunk(self) -> list[tuple[Examples, Array, Array]]:
        """Frames and labels, with what makes their views."""
        if not self._rehearsal:
            return [(self._examples, *self.draw())]
        return [(self._examples, *self.draw(CHUNK // 2)), (self._rehearsal.examples, *self._rehearsal.draw(CHUNK // 2))]

    def batch(self, mild: bool = False) -> Batch:
        batches = [examples.make(frames, labels, mild) for examples, frames, labels in self.chunk()]
        return Batch(*map(np.concatenate, zip(*batches, strict=True))) if len(batches) > 1 else batches[0]
